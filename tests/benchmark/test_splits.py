"""Who is held out, and what counts as the same benchmark."""

import json
from collections import Counter
from pathlib import Path

import pytest
from benches import evaluate, rows, session, train, write_bench
from conftest import cli
from hypothesis import given, settings
from hypothesis import strategies as st

import permem_gen
from permem_gen.benchmark.splits import SPLITS, splits_of


def write_locomo(conversations):
    """As in the real file, either speaker may open a session or have the last word, and first names repeat."""
    samples = []
    for number in range(conversations):
        conversation, observation = {"speaker_a": "John", "speaker_b": "Maria"}, {}
        for part in (1, 2, 3):
            order = ["John", "Maria", "John"] if part % 2 else ["Maria", "John", "Maria"]
            texts = ["Hi!", f"In talk {number} and part {part} I have a great deal to tell.", f"Bye {number} {part}."]
            conversation[f"session_{part}"] = [
                {"speaker": speaker, "dia_id": f"D{part}:{n}", "text": text}
                for n, (speaker, text) in enumerate(zip(order, texts, strict=True), 1)
            ]
            observation[f"session_{part}_observation"] = {
                order[n]: [[f"{order[n]} says thing {number} {part}.", f"D{part}:{n + 1}"]] for n in (1, 2)
            }
        samples.append({"sample_id": f"c{number}", "conversation": conversation, "observation": observation})
    Path("locomo.json").write_text(json.dumps(samples))
    return "locomo.json"


def test_the_speakers_of_a_conversation_share_a_split_and_a_fold():
    splits = permem_gen.load(write_locomo(10)).splits
    assert all(splits[f"c{n}-john"] == splits[f"c{n}-maria"] for n in range(10))
    assert set(splits.values()) == set(SPLITS)
    folds = permem_gen.train("amac", "locomo.json", "trained", progress=False).splits
    sizes = [Counter(user.partition("-")[0] for user in fold.left_out) for fold in folds]
    assert [sorted(size.values()) for size in sizes] == [[2, 2], [2, 2, 2], [2, 2], [2, 2, 2], []]


def test_twins_share_a_split():
    names = [f"{pair}{twin}" for pair in "abcdef" for twin in (1, 2)]
    write_bench(**{name: [session(f"I am {name}.")] for name in names})
    personas = [{"uuid": name, "persona": f"A baker from the town of {name[0]}."} for name in names]
    Path("bench/personas.jsonl").write_text("\n".join(map(json.dumps, personas)))
    splits = permem_gen.load("bench").splits
    assert all(splits[f"{pair}1"] == splits[f"{pair}2"] for pair in "abcdef")
    assert set(splits.values()) == set(SPLITS)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.sets(st.text("abc123", min_size=1, max_size=4), min_size=3, max_size=25))
def test_no_split_is_empty_given_three_groups(names):
    splits = splits_of([[name] for name in sorted(names)])
    assert (set(splits), set(splits.values())) == (names, set(SPLITS))


def test_splits_are_about_80_10_10_and_adding_users_moves_nobody():
    few, many = (splits_of([[str(number)] for number in range(count)]) for count in (100, 2000))
    assert few.items() <= many.items()
    assert all(160 < list(many.values()).count(name) < 240 for name in ("validation", "test"))


def test_releases_examples_scoring_and_training_agree_on_the_split():
    tested = {"u02", "u05"}
    write_bench(
        **{u.id: [session(f"I am {u.id}.", facts=[{"fact": f"Is {u.id}."}])] for u in permem_gen.load("sample")}
    )
    for format in ("parquet", "sft"):
        permem_gen.export("bench", format, format=format)
    assert set(permem_gen.load("parquet").frame("users").filter(split="test")["user"]) == tested
    assert {row["user"] for row in rows("test", "sft/gate")} == tested
    assert cli("gate", "sample", "--split", "test", "--out", "out").exit_code == 0
    assert {row["user"] for row in rows("decisions")} == tested
    assert set(train("amac", users=None, sessions=3).splits[0].left_out) == tested
    assert tested.isdisjoint(train("amac", out="other", users=None, sessions=3, split="train").users)


def test_users_are_chosen_by_id():
    evaluate("sample", user=["u07", "u03"], sessions=2)
    assert [row["user"] for row in rows("retention")] == ["u03", "u07"]
    for flags, message in [(["--user", "u9"], "has no user 'u9'"), (["--user", "u03", "--split", "test"], "None of")]:
        result = cli("evaluate", "sample", *flags, "--out", "out")
        assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "edit",
    [{"type": "ongoing_state"}, {"answer": "Other"}, {"evidence_turn": 2}, {"supersedes": "a"}, {"project_id": 2}],
)
def test_an_edited_benchmark_is_another_one(edit):
    def write(project_id=1, **fields):
        facts = [
            {"id": "a", "fact": "Has bees.", "evidence_turn": 0},
            {"id": "b", "fact": "Has ten.", "evidence_turn": 0},
        ]
        ann = [
            session("Has bees.", facts=facts[:1]),
            session("Ten.", "So.", facts=[facts[1] | fields], project=project_id),
        ]
        write_bench(ann=ann, bob=[session("Sails.", facts=[{"fact": "Sails."}])])

    write()
    evaluate()
    train("amac", "bench")
    permem_gen.write_report("bench", "report.html", results="out")
    write(**edit)
    with pytest.raises(permem_gen.InputError, match="results for another benchmark"):
        permem_gen.write_report("bench", "report.html", results="out")
    with pytest.raises(permem_gen.InputError, match="differs in: data"):
        train("amac", "bench")
