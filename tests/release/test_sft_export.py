"""`export --format sft`."""

import json
from collections import Counter
from pathlib import Path

import pytest
from benches import rows, session, write_bench
from conftest import cli

import permem_gen
from permem_gen import rewards


@pytest.fixture
def exported():
    fact = {"type": "ongoing_state", "probing_question": "Price?", "evidence_turn": 0}
    old = fact | {"id": "old", "fact": "Ann sells honey at 8.", "answer": "8"}
    new = fact | {"id": "new", "fact": "Ann's honey now costs 12, says Ann.", "answer": "12", "supersedes": "old"}
    history = [
        session("I charge {{ 8 }}.", facts=[old], project_title="Honey stall"),
        session("Which boat?", label=False),
        session("Now it is 12.", facts=[new], event_id=2, project_title="Honey stall"),
    ]
    other = [session(f"Jam is {n}.", facts=[fact | {"fact": f"Jam costs {n}.", "answer": str(n)}]) for n in (1, 2, 3)]
    write_bench(ann=history, bob=other)
    result = cli("export", "bench", "--format", "sft", "--out", "sft")
    assert result.exit_code == 0, result.output


def replies(name, task):
    return [json.loads(row["messages"][-1]["content"]) for row in rows("train", f"sft/{name}") if row["task"] == task]


def test_the_examples_teach_the_labels_and_the_reference_memories_split_by_user(exported):
    for name in ("gate", "memory-r1", "membuilder"):
        assert [{row["user"] for row in rows(split, f"sft/{name}")} for split in ("test", "train")] == [
            {"bob"},
            {"ann"},
        ]
    assert [reply["memory_required"] for reply in replies("gate", "greedy")] == [True, False, True]
    raised = "The user's honey now costs 12, says the user."
    assert replies("memory-r1", "r1_extract") == [{"facts": f} for f in (["The user sells honey at 8."], [], [raised])]
    assert replies("memory-r1", "r1_manage") == [{"operations": [{"operation": "UPDATE", "entry": 1, "text": raised}]}]
    assert [[step["operation"] for step in r["operations"]] for r in replies("membuilder", "semantic")] == [
        ["ADD"],
        [],
        ["UPDATE"],
    ]
    assert all(rewards.well_formed(r["messages"][-1]["content"], r["task"]) for r in rows("train", "sft/membuilder"))
    assert rows("train", "sft/gate")[2]["answers"] == ["12"]


def test_the_prompts_are_those_that_evaluate_sends(exported, provider):
    examples = [row["messages"] for path in Path("sft").iterdir() for row in rows("test", path)]
    answers = {json.dumps(messages[:-1]): messages[-1]["content"] for messages in examples}
    provider.script = lambda call: answers[json.dumps(call.body["messages"])]
    model = {"model": "openai/scripted", "api_base": provider.url, "retries": 0, "progress": False, "split": "test"}
    permem_gen.gate("bench", "gates", gate="greedy", **model)
    permem_gen.evaluate("bench", "out", gate="universal", memory=["memory-r1", "membuilder"], **model)
    assert Counter(json.dumps(call.body["messages"]) for call in provider.calls) == Counter(list(answers))


def test_trl_trains_on_the_export_as_it_is(exported, tiny):
    from datasets import load_dataset
    from trl import SFTConfig, SFTTrainer

    data = load_dataset("sft/membuilder", cache_dir="cache")
    arguments = SFTConfig("sft-run", max_steps=1, use_cpu=True, bf16=False, report_to="none", save_strategy="no")
    assert (len(data["train"]), len(data["test"])) == (12, 12)
    assert SFTTrainer(tiny, arguments, train_dataset=data["train"]).train().training_loss > 0
