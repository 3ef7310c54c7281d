"""LongMemEval and LoCoMo. The conversations here are invented, in LoCoMo's shape."""

import datetime
import json
from pathlib import Path

import pytest
from benches import evaluate, rows, session, write_bench
from conftest import cli

import permem_gen


def exported(source, name):
    permem_gen.export(source, name, format=name)
    return json.loads(Path(name, f"{name}.json").read_text(encoding="ascii"))


def turns(number, *said):
    return [{"speaker": who, "dia_id": f"D{number}:{at}", "text": text} for at, (who, text) in enumerate(said, 1)]


def write_locomo(observations=(), qa=(), **conversation):
    first = turns(1, ("Ida", "I keep bees."), ("Olu", "I row."), ("Ida", "I have 3 hives."))
    second = turns(2, ("Olu", "Look."), ("Olu", "It is new."), ("Ida", "I moved to Hull."))
    second[0]["blip_caption"] = "a photo of a boat"
    sample = {
        "sample_id": "conv-1",
        "conversation": {
            "speaker_a": "Ida",
            "speaker_b": "Olu",
            "session_10": second,
            "session_10_date_time": "9:05 am on 2 January, 2024",
            "session_1": first,
            "session_1_date_time": "1:56 pm on 8 November, 2023",
            "session_11_date_time": "1:00 pm on 9 May, 2024",
        }
        | conversation,
        "observation": {
            "session_1_observation": {"Ida": [["I keep bees", "D1:1"], *observations], "Olu": [["I row", "D1:2"]]}
        },
        "qa": list(qa),
    }
    Path("locomo.json").write_text(json.dumps([sample]))
    return permem_gen.load("locomo.json")


def current_facts(user):
    return [fact for fact in user.facts if fact.id not in {other.supersedes for other in user.facts}]


def test_longmemeval_marks_the_evidence_and_its_ids_give_no_label_away():
    instances = exported("sample", "longmemeval")
    facts = [(user, fact) for user in permem_gen.load("sample") for fact in current_facts(user)]
    assert len({instance["question_id"] for instance in instances}) == len(facts)
    for instance, (user, fact) in zip(instances, facts, strict=True):
        assert (instance["question"], instance["answer"]) == (fact.probing_question, fact.answer)
        assert (instance["question_type"] == "knowledge-update") == bool(fact.supersedes)
        ids, haystack = instance["haystack_session_ids"], instance["haystack_sessions"]
        assert len(set(ids)) == len(haystack) == len(user.sessions) and all(
            int(name.removeprefix("answer_"), 16) for name in ids
        )
        marked = [(s, t) for s, chat in enumerate(haystack) for t, turn in enumerate(chat) if turn.get("has_answer")]
        ((at, turn),) = marked
        assert fact in user.sessions[at].gt_memory and turn == fact.evidence_turn
        assert instance["answer_session_ids"] == [ids[at]]
        dates = [*instance["haystack_dates"], instance["question_date"]]
        assert dates == sorted(set(dates)) and datetime.datetime.strptime(dates[0], "%Y/%m/%d (%a) %H:%M")


def test_locomo_points_at_the_evidence_and_reads_back():
    samples, users = exported("sample", "locomo"), list(permem_gen.load("sample"))
    for sample, user, back in zip(samples, users, permem_gen.load("locomo/locomo.json"), strict=True):
        said = {t["dia_id"]: t["text"] for chat in sample["conversation"].values() if type(chat) is list for t in chat}
        evidence = {fact.id: s.dialogue[fact.evidence_turn].content for s in user.sessions for fact in s.gt_memory}
        assert [(q["question"], q["answer"], [said[key] for key in q["evidence"]]) for q in sample["qa"]] == [
            (fact.probing_question, fact.answer, [evidence[fact.id]]) for fact in current_facts(user)
        ]
        assert [s.dialogue for s in back.sessions] == [s.dialogue for s in user.sessions]
        assert [(f.fact, f.evidence_turn) for f in back.facts] == [(f.fact, f.evidence_turn) for f in user.facts]


def test_excluded_sessions_leave_no_gap_and_unknown_evidence_is_every_user_turn():
    write_bench(ann=[session("Hi.", label=False), {}, session("Zoë here.", "I keep bees.", facts=[{"fact": "Bees"}])])
    Path("bench/ann/session_0002.json").unlink()
    Path("bench/excluded.csv").write_text("uuid,session_id\nann,2\n")
    (sample,) = exported("bench", "locomo")
    assert sample["qa"][0]["evidence"] == ["D2:1", "D2:3"]
    assert sample["conversation"]["session_2_date_time"] == "10:00 am on 1 January, 2023"


def test_each_speaker_of_locomo_is_a_user_with_whole_exchanges():
    benchmark = write_locomo()
    ida, olu = benchmark
    assert (ida.id, olu.id) == ("conv-1-ida", "conv-1-olu") and not permem_gen.validate(benchmark)
    assert [(s.session_id, s.month, str(s.date)) for s in ida.sessions] == [(1, 1, "2023-11-08"), (2, 3, "2024-01-02")]
    assert [[turn.content for turn in s.dialogue] for s in olu.sessions] == [
        ["I row.", "I have 3 hives."],
        ["Look. [shares a photo of a boat]\nIt is new.", "I moved to Hull."],
    ]
    assert [(fact.fact, fact.evidence_turn) for fact in olu.facts] == [("I row", 0)]
    assert benchmark.anomalies == {"dates without a session": 1, "openings by the other speaker left out": 3}


@pytest.mark.parametrize(
    "evidence", ["D1:3", ["D1:2", "D1:3"], "D1:2, D1:3", "D1:2; D1:3", "D9:9 D1:3", "(D1:03)", "D:1:3", [["D1:3"]]]
)
def test_evidence_is_read_however_it_is_written(evidence):
    assert write_locomo([["Has 3 hives", evidence]])["conv-1-ida"].facts[1].evidence_turn == 2


def test_what_cannot_be_read_is_counted():
    observations = [["Has 3 hives", "D1:3"], ["A", "D"], ["B"], ["C", "D7:1"], ["D", "D1:2"], None, ["I keep BEES"]]
    qa = [
        {"question": "How many hives?", "answer": 3, "evidence": ["D1:3"], "category": 4},
        {"question": "How many, again?", "answer": 3, "evidence": ["D1:3"], "category": 4},
        {"question": "Does Olu keep bees?", "adversarial_answer": "Yes", "evidence": ["D1:1"], "category": 5},
        {"question": "Which pets?", "answer": "Bees", "evidence": ["D1:1; D1:3"], "category": 1},
        {"question": "Why?", "answer": "Honey", "evidence": [], "category": 3},
        {"question": "Where?", "answer": "Hull", "evidence": ["D4:36"], "category": 4},
    ]
    benchmark = write_locomo(
        observations, qa, session_10_date_time="31 February, 2024", session_3=[7, *turns(3, ("Eve", "Hi."))]
    )
    ida = benchmark["conv-1-ida"]
    assert [(fact.probing_question, fact.answer) for fact in ida.facts] == [("", ""), ("How many hives?", "3")]
    assert len(ida.sessions[0].ungrounded) == 4
    assert benchmark.anomalies == {
        "dates without a session": 1,
        "observations left out as empty or unreadable": 1,
        "observations left out as repeats": 1,
        "observations not scored, since their evidence is missing or malformed": 2,
        "observations not scored, since their evidence is no turn of the speaker's in that session": 2,
        "openings by the other speaker left out": 2,
        "questions not used, since no observation of their turn is left for them": 1,
        "questions not used, since their evidence is missing or malformed": 1,
        "questions not used, since their evidence is no turn": 1,
        "questions not used, since they are adversarial or have no answer": 1,
        "questions not used, since they rest on several turns": 1,
        "sessions left out, since the speaker says nothing": 1,
        "sessions without a readable date": 1,
        "turns left out as empty, unreadable or neither speaker's": 2,
    }


def test_locomo_is_scored_for_retention_and_gate_says_that_it_has_no_labels():
    write_locomo()
    evaluate("locomo.json", budget=[1, 9])
    assert [row["retention"] for row in rows("retention") if row["user"] == "conv-1-ida"] == [0, 1]
    result = cli("gate", "locomo.json", "--gate", "universal", "--out", "gates")
    assert result.exit_code == 0 and "no gate labels" in result.output


def test_locomo_keeps_its_authors_and_its_licence():
    original = list(write_locomo())
    permem_gen.export("locomo.json", "release", format="parquet")
    card = Path("release/README.md").read_text()
    assert "license: cc-by-nc-4.0" in card and "Maharana" in card and "synthetic" not in card
    assert list(permem_gen.load("release")) == original
    for source in ("locomo.json", "release"):
        with pytest.raises(permem_gen.InputError, match="cannot be relicensed"):
            permem_gen.export(source, "other", format="parquet", license="mit")
    permem_gen.export("release", "paper", format="permembench")
    assert "Maharana" in Path("paper/NOTICE.txt").read_text()
    with pytest.raises(permem_gen.InputError, match="no probing questions"):
        exported("release", "longmemeval")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"conversation": ', "not valid JSON"),
        ("[]", "no known format"),
        ('[{"question_id": "q", "haystack_sessions": []}]', "no chat in which"),
        ('{"conversation": {"speaker_a": "Ida"}}', "needs speaker_a, speaker_b and a session"),
        ('{"conversation": {"speaker_a": "Ida", "speaker_b": "Ida", "session_1": [1]}}', "twice"),
    ],
)
def test_a_file_that_is_not_locomo_gets_a_message(text, message):
    Path("data.json").write_text(text)
    result = cli("stats", "data.json")
    assert result.exit_code == 2 and message in result.stderr


def test_an_export_is_written_into_its_folder_and_clears_what_a_killed_one_left():
    Path(".permem-gen.part/draft/u99").mkdir(parents=True)
    folder = Path().stat().st_ino
    assert cli("export", "sample", "--format", "permembench", "--out", ".").exit_code == 0
    assert sorted(path.name for path in Path().iterdir() if path.is_dir()) == [f"u0{number}" for number in range(1, 9)]
    assert Path().resolve().stat().st_ino == folder


def test_an_id_that_looks_like_a_formula_stays_text():
    write_bench(**{"=1+1": [session("Hi."), session("Hello.", label=False)]})
    Path("cutoffs.csv").write_text("uuid,last_static_session\n=1+1,1\n")
    permem_gen.export(permem_gen.load("bench", cutoffs="cutoffs.csv"), "out", format="permembench")
    assert Path("out/static_cutoffs.csv").read_text().splitlines()[1] == "'=1+1,1"
    assert permem_gen.load("out")["=1+1"].shift.first_session == 2
