"""The Memory Retention Rate, its judges and its probes."""

import json
import re
import tempfile
from pathlib import Path

import pytest
from benches import ROOT, evaluate, rows, session, write_bench
from conftest import cli
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from provider import Author, error

import permem_gen

SNAPSHOTS = f"snapshots:{ROOT / 'tests/data/parity/snapshots.zip'}"
SWEEP = {"memory": SNAPSHOTS, "gate": ["universal", "oracle"], "budget": [30, 60]}
EXPECTED = {(row["user"], row["gate"], row["budget"]): row for row in rows("expected", ROOT / "tests/data/parity")}


def assert_parity(protocol):
    found = {(row["user"], row["gate"], row["budget"]): row["retention"] for row in rows("retention")}
    assert found == pytest.approx({cell: row[protocol] for cell, row in EXPECTED.items()}, abs=1e-6)


def literal_judge(call):
    """A model that says yes exactly where the entry contains the fact."""
    fact = re.search(r"^Fact: (.*)$", call.text, re.MULTILINE)[1]
    entries = re.findall(r"^(entry_\d+|-):? (.*)$", call.body["messages"][-1]["content"], re.MULTILINE)
    if "verdict" in call.schema["properties"]:
        return json.dumps({"verdict": any(fact in text for _, text in entries)})
    return json.dumps({name: {"verdict": fact in text} for name, text in entries})


@pytest.fixture
def model(provider):
    provider.script = literal_judge
    return {"model": "openai/scripted", "api_base": provider.url}


@pytest.mark.parametrize("protocol", ["exact", "reference"])
def test_parity_with_the_papers_scripts_and_a_brute_force_count(protocol):
    flags = ["--gate", "universal", "--gate", "oracle", "--budget", 30, "--budget", 60, "--protocol", protocol]
    result = cli("evaluate", "sample", "--memory", SNAPSHOTS, *flags, "--judge", "verbatim", "--out", "out")
    assert result.exit_code == 0
    assert_parity(protocol)
    assert {(row["memory"], row["protocol"]) for row in rows("retention")} == {(SNAPSHOTS, protocol)}


@pytest.mark.heavy
def test_the_llm_judge_gives_parity_in_few_calls_and_pays_for_a_verdict_once(provider, model):
    evaluate("sample", judge="llm", **SWEEP, **model)
    assert_parity("exact")
    facts = sum(len(permem_gen.load("sample")[user].facts) for user in ("u01", "u02"))
    assert len(provider.calls) <= 6 * facts
    evaluate("sample", judge="llm", **SWEEP | {"budget": [45]}, **model)
    asked = [
        (re.search(r"Fact: .*", call.text)[0], entry)
        for call in provider.calls
        for entry in re.findall(r"^entry_\d+: (.*)$", call.text, re.MULTILINE)
    ]
    assert len(asked) == len(set(asked))
    assert len(rows("retention", "out/earlier/1")) == 8


def test_under_reference_the_llm_judge_gives_one_verdict_on_ten_entries(provider, model):
    evaluate("sample", judge="llm", protocol="reference", **SWEEP, **model)
    assert_parity("reference")
    assert max(call.text.count("\n- ") for call in provider.calls) == 10


def test_a_failed_judge_gives_no_score_and_the_rerun_finishes(provider, model):
    doomed = "Fact: " + permem_gen.load("sample")["u02"].facts[0].fact
    provider.script = lambda call: '{"entry_1": {"verdict": "no"}}' if doomed in call.text else literal_judge(call)
    with pytest.raises(permem_gen.Unfinished, match="left out of the means"):
        evaluate("sample", judge="llm", **SWEEP, **model)
    assert {row["user"] for row in rows("retention")} == {"u01"}
    provider.script = literal_judge
    evaluate("sample", judge="llm", **SWEEP, **model)
    assert_parity("exact")
    assert not Path("out/earlier").exists()


def test_a_refused_key_stops_an_evaluation(provider, model):
    provider.script = lambda call: error(401, "invalid_api_key")
    with pytest.raises(permem_gen.PermemError, match="API key was refused"):
        evaluate("sample", judge="llm", users=1, sessions=4, **model)
    assert not Path("out/retention.jsonl").exists()


def test_one_of_twenty_equally_long_lived_facts_is_five_percent():
    write_bench(ann=[session("Fact 0.", facts=[{"fact": f"Fact {n}."} for n in range(20)]), session("Hello.")])
    assert evaluate().retention[0].retention.value == 0.05


def test_a_fact_that_only_the_assistant_says_is_not_scored_and_is_counted():
    write_bench(
        ann=[session("Mine.", facts=[{"fact": "Mine.", "evidence_turn": 0}, {"fact": "Ok.", "evidence_turn": 1}])]
    )
    results = evaluate()
    assert results.retention[0].retention.value == 1
    assert results.anomalies == {"facts not scored, since their evidence is no user turn": 1}


class Forgetful:
    """Keeps every user turn, but wipes the one before when told "Correction"."""

    def __init__(self):
        self.texts = {}

    def write(self, chat):
        for text in chat.user_messages:
            self.texts[max(self.texts, default=0) + (text != "Correction")] = text

    def entries(self):
        return self.texts

    def delete(self, ids):
        self.texts = {key: text for key, text in self.texts.items() if key not in ids}


class SkipsSecrets:
    def decide(self, chat):
        return "secret" not in chat.transcript


def test_each_loss_has_its_reason_and_superseded_facts_are_tracked():
    write_bench(
        ann=[
            session("Old.", facts=[{"fact": "Old.", "id": "old"}, {"fact": "Unsaid.", "id": "unsaid"}]),
            session("A secret.", facts=[{"fact": "A secret.", "id": "secret", "type": "ongoing_state"}]),
            session("New.", facts=[{"fact": "New.", "id": "new", "supersedes": "old"}]),
            session("Wiped.", facts=[{"fact": "Wiped.", "id": "wiped"}], project=2),
            session("Correction", label=False),
            session("Filler.", label=False),
        ]
    )
    (score,) = evaluate(memory=Forgetful, gate=SkipsSecrets, budget=2).retention
    spans = {row["fact_id"]: [tuple(span.values()) for span in row["spans"]] for row in rows("facts")}
    assert spans == {
        "old": [("held", 1, 2)],
        "unsaid": [("never_written", 1, 6)],
        "secret": [("gated_out", 2, 3)],
        "new": [("held", 3, 5), ("evicted", 6, 6)],
        "wiped": [("held", 4, 4), ("overwritten", 5, 6)],
    }
    assert score.retention.value == 6 / 17
    assert score.total.lost["ongoing_state"] == {"gated_out": 2}
    assert (score.total.superseded_held, score.total.superseded) == (1, 4)


sessions = st.lists(
    st.tuples(st.booleans(), st.integers(1, 3), st.booleans(), st.integers(1, 2)), min_size=1, max_size=12
)


@settings(max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(plan=sessions, budget=st.integers(1, 8))
def test_retention_equals_a_brute_force_count(plan, budget):
    said = [[f"<{n}.{turn}>" for turn in range(turns)] for n, (_, turns, _, _) in enumerate(plan)]
    kinds = ["user_profile" if lasting else "ongoing_state" for _, _, lasting, _ in plan]
    history = [
        session(*said[n], label=label, project=project, facts=[{"fact": said[n][0], "type": kinds[n]}] * label)
        for n, (label, _, _, project) in enumerate(plan)
    ]
    with tempfile.TemporaryDirectory() as folder:
        results = evaluate(
            write_bench(folder + "/b", ann=history), folder + "/out", gate=["universal", "oracle"], budget=budget
        )
    for score in results.retention:
        checks = []
        for n, (label, _, lasting, project) in enumerate(plan):
            end = max(m for m, other in enumerate(plan) if m == n or lasting or (other[0] and other[3] == project))
            for now in range(n, end + 1) if label else []:
                written = [text for m in range(now + 1) if plan[m][0] or score.gate == "universal" for text in said[m]]
                checks.append(said[n][0] in written[-budget:])
        assert (score.total.kept, score.total.required) == (sum(checks), len(checks))


def test_static_scores_the_prefix_and_reference_keeps_the_dynamic_checkpoints():
    write_bench(ann=[session("Fact.", facts=[{"fact": "Fact."}])] + [session(f"Other {n}.") for n in range(38)])
    Path("cutoffs.csv").write_text("uuid;last_static_session\r\nann;10\r\n")
    static = {"variant": "static", "cutoffs": "cutoffs.csv", "budget": 3}
    assert evaluate(**static).retention[0].retention.value == 3 / 10
    assert evaluate(**static, protocol="reference").retention[0].retention.value == 2 / 5  # sessions 1, 3, 5, 7, 9
    with pytest.raises(permem_gen.InputError, match="--cutoffs"):
        evaluate(variant="static")


def test_intervals_and_paired_differences_are_over_users():
    def user(filler):
        return [session("Fact.", facts=[{"fact": "Fact."}])] + [session(f"{n}", label=False) for n in range(filler)]

    write_bench(a=user(1), b=user(3), c=user(3), d=user(1))
    results = evaluate(gate=["universal", "oracle"], budget=1)
    margin = 3.1824 * (0.125 * 2 / 3**0.5) / 2  # t at 3 degrees of freedom, the standard deviation, and the root of 4
    interval = pytest.approx({"value": 0.375, "low": 0.375 - margin, "high": 0.375 + margin}, abs=1e-4)
    assert results.retention[0].retention.model_dump() == interval
    (gap,) = [d for d in results.differences if d.measure == "retention"]
    assert gap.first == "raw + oracle"
    assert (gap.difference.value, gap.difference.low) == pytest.approx((0.625, 0.625 - margin), abs=1e-4)


def test_probes_use_the_systems_search_beside_shuffled_and_empty_controls(provider, model):
    class Searching(Forgetful):
        def search(self, query, k):
            return [(key, text) for key, text in self.texts.items() if query[-2] in text] + [(99, "a is 1, b is 2")]

    def reader(call):
        if "answer" in call.schema["properties"]:
            found = re.search(rf"{call.text[-2]} is (\d)", call.text)
            return json.dumps({"answer": found[1] if found else "unknown"})
        return json.dumps({"verdict": bool(re.search(r"Expected: (.*)\nAnswer: \1$", call.text))})

    provider.script = reader
    pairs = [("a", "1"), ("b", "2")]
    facts = [{"fact": f"{name} is {n}", "probing_question": f"What is {name}?", "answer": n} for name, n in pairs]
    write_bench(ann=[session("a is 1", "b is 2", facts=facts)])
    results = evaluate(memory=Searching, budget=[1, 2], probe=True, probe_controls=[], **model)
    accuracy = [{name: mean.value for name, mean in score.probe_accuracy.items()} for score in results.retention]
    assert accuracy == [{"own": 0.5, "shuffled": 0, "empty": 0}, {"own": 1, "shuffled": 0, "empty": 0}]


def test_calibrate_counts_errors_by_kind_and_leaves_failures_out(provider, model):
    Path("pairs.csv").write_text(
        "Fact,Entry,Present,Kind\nA,A!,TRUE,same\nA,a,TRUE,same\nA,not A,FALSE,wrong\nA,b,FALSE,vague\nZ,Z,yes,same\n"
    )
    provider.script = lambda call: "Hm." if "Fact: Z" in call.text else literal_judge(call)
    flags = ["--judge", "llm", "--model", model["model"], "--api-base", model["api_base"], "--out", "out", "--json"]
    result = cli("calibrate", "pairs.csv", *flags)
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["failed"], summary["balanced_accuracy"]) == (3, 1, 0.5)
    assert summary["false_accepts_by_kind"] == {"vague": {"errors": 0, "pairs": 1}, "wrong": {"errors": 1, "pairs": 1}}
    assert [(row["Entry"], row["verdict"]) for row in rows("verdicts")] == [
        ("A!", True),
        ("a", False),
        ("not A", True),
        ("b", False),
        ("Z", None),
    ]


def test_a_judge_that_always_says_no_costs_at_most_six_calls_a_fact(provider, model):
    provider.script = lambda call: call.answer(Author(reject=1))
    results = evaluate("sample", judge="llm", **SWEEP, **model)
    assert {score.retention.value for score in results.retention} == {0}
    assert len(provider.calls) <= 6 * 71


def test_english_only_parts_say_so_on_other_languages():
    write_bench(
        ann=[session("Mein Budget für die Küche beträgt 900 Euro.", facts=[{"fact": "Das Budget ist 900 Euro."}])]
    )
    notes = evaluate(judge="local", gate="recurrence").notes
    assert any(note.startswith("English-only: recurrence, local") for note in notes)
    assert not evaluate("sample", judge="local", users=1, sessions=3).notes


def test_an_aside_is_needed_to_the_end_and_a_forgotten_fact_is_a_fault_to_hold():
    nuts = {"id": "nuts", "fact": "Allergic to nuts.", "aside": True}
    history = [
        session("Allergic to nuts.", facts=[nuts], label=False),
        session("Keeps bees.", facts=[{"fact": "Keeps bees."}], event_id=1),
        session("Forget my allergy.", event_id=2, forgets=[{"fact_id": "nuts", "evidence_turn": 0}]),
        session("Hello.", event_id=3),
    ]
    assert permem_gen.validate(write_bench(ann=history)) == []
    totals = {score.gate: score.total for score in evaluate(gate=["universal", "oracle"], budget=9).retention}
    figures = {gate: (t.required, t.kept, t.forgotten, t.forgotten_held) for gate, t in totals.items()}
    assert figures == {"universal": (5, 5, 2, 2), "oracle": (5, 3, 2, 0)}
    assert "asked to forget" in cli("evaluate", "bench", "--judge", "verbatim", "--out", "printed").stdout
