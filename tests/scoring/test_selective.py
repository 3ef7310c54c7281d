import json
from pathlib import Path

import pytest
from benches import evaluate, rows, session, write_bench
from conftest import cli

import permem_gen
from permem_gen.core.tokens import count_tokens
from permem_gen.scoring.memories.selective.weights import fingerprints_of, load_weights
from permem_gen.scoring.protocol import chats_of

SMALL_TALK = "That sounds good to me, thanks. Could you make it a little shorter? Then give me a title for it."


def held_at_end():
    return {row["memory"]: row["entries"] for row in rows("entries")}


def test_it_keeps_a_fact_that_raw_loses_and_each_part_can_be_switched_off():
    fact = "I have a greyhound called Biscuit."
    talk = [session(f"Write a limerick about {thing}. {SMALL_TALK}") for thing in ("rain", "tea", "trains")]
    moves = [session("I live in Denver."), session("I moved to Austin.")]
    write_bench(ann=[session(f"{fact} {SMALL_TALK}", facts=[{"fact": fact}]), *moves, *talk])
    parts = ["whole=selective(trimming=False)", "stale=selective(replacement=False)", "alone=selective(history=False)"]
    evaluate(memory=["raw", "selective", *parts], budget="none", token_budget=30)
    retention, held = {row["memory"]: row["retention"] for row in rows("retention")}, held_at_end()
    assert retention["selective"] == retention["alone"] == 1 and retention["raw"] < 0.5
    assert fact in held["selective"] and fact not in held["whole"]
    assert "I live in Denver." in held["stale"] and "I live in Denver." not in held["selective"]


def test_it_keeps_to_an_entry_budget_by_itself():
    write_bench(
        ann=[session("I have a greyhound called Biscuit.", "Thanks."), session("Ok, do it.", "Shorter please.")]
    )
    evaluate(memory="selective", budget=1)
    assert held_at_end() == {"selective": ["I have a greyhound called Biscuit."]}


def test_the_shipped_weights_score_no_user_whom_they_learned_from_even_a_turn_at_a_time():
    weights, reference = load_weights("", None), permem_gen.load("reference")
    for user in [*reference, *permem_gen.load("sample")]:
        own = [fold.model for fold in weights.folds if user.id in fold.left_out]
        assert bool(own) == (reference.splits.get(user.id) != "test")
        first = chats_of(user)[0].exchanges()[0]
        assert weights.model_for(fingerprints_of(first)) is (own[0] if own else weights.model)


@pytest.mark.heavy
def test_training_gives_weights_that_the_harness_and_an_application_can_use():
    printed = cli("train", "selective", "sample", "--users", 2, "--sessions", 12, "--out", "fitted").stdout
    assert "--memory selective:fitted" in printed
    assert json.loads(Path("fitted/training.json").read_text())["left_out"]["project facts"]["auc"] > 0.7
    evaluate("sample", memory="selective:fitted", budget="none", token_budget=60, users=1, sessions=5)
    assert 30 < sum(map(count_tokens, held_at_end()["selective:fitted"])) <= 60
    memory = permem_gen.SelectiveMemory(60, weights="fitted")
    memory.add([{"role": "user", "content": "I keep bees."}])
    assert permem_gen.SelectiveMemory.from_json(memory.to_json()).entries() == [("1", "I keep bees.")]
    with pytest.raises(permem_gen.InputError, match="not a folder of `train recurrence`"):
        permem_gen.load_gate("fitted")
