"""Each reward against a case worked out from its paper's formula."""

import datetime
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from permem_gen import Chat, InputError, Turn, rewards
from permem_gen.training.amac.signals import AmacWeights, rouge_l, signals, type_prior
from permem_gen.training.turns import Candidate, condensed


@pytest.mark.parametrize(
    ("answer", "expected", "exact", "f1"),
    [
        ("The Blue Door!", "blue door", 1, 1),
        ("blue door on elm street", "a blue gate", 0, 2 * (1 / 5 * 1 / 2) / (1 / 5 + 1 / 2)),
        ("no no no", "no", 0, 0.5),
        ("", "door", 0, 0),
    ],
)
def test_answers(answer, expected, exact, f1):
    assert rewards.exact_match(answer, expected) == exact
    assert rewards.token_f1(answer, expected) == pytest.approx(f1)
    assert rewards.answer_reward(answer, expected) == pytest.approx(0.75 * f1 + 0.25 * exact)


@pytest.mark.parametrize(
    ("entry", "expected", "held"),
    [
        ("The user charges $12 a hem.", "$12", True),
        ("The user charges $8 a hem.", "$12 a hem", False),
        ("Records go in a paper notebook.", "In a paper notebook", True),
        ("The user buys paper.", "In a paper notebook", False),
        ("Anything.", "?", False),
    ],
)
def test_an_entry_holds_an_answer(entry, expected, held):
    assert rewards.holds_answer(entry, expected) is held


@pytest.mark.parametrize(
    ("task", "reply", "valid"),
    [
        ("core", '{"operation": "APPEND", "old_text": "", "text": ""}', True),
        ("core", '{"operation": "REPLACE", "old_text": "", "text": "Lives in Oslo."}', False),
        ("core", '{"operation": "ADD", "old_text": "", "text": "Lives in Oslo."}', False),
        ("episodic", '{"operations": [{"operation": "MERGE", "text": "2024-01-02: moved."}]}', True),
        ("procedural", '{"operations": [{"operation": "MERGE", "text": "1. Boil."}]}', False),
        ("semantic", '{"operations": [{"operation": "SKIP", "text": " "}]}', False),
        ("semantic", 'Here it is: {"operations": []}', False),
        ("semantic", '{"operations": [{"operation": "ADD", "text": "cut o', False),
        ("r1_manage", '{"operations": [{"operation": "DELETE", "entry": 2, "text": ""}]}', True),
        ("r1_manage", '{"operations": [{"operation": "ADD", "text": "No entry number."}]}', False),
    ],
)
def test_the_format_gate(task, reply, valid):
    assert rewards.well_formed(reply, task) is valid


def test_the_format_gate_names_its_tasks():
    with pytest.raises(InputError, match="Did you mean 'semantic'"):
        rewards.well_formed("{}", "semantik")


def test_membuilders_penalties_and_reward():
    assert [rewards.core_length_penalty(n) for n in (10, 150, 275, 400, 900)] == [0, 0, 0.5, 1, 1]
    lengths = {(1650, 1000): 0.5, (350, 1000): 0.5, (1290, 1000): 0, (100, 1000): 1, (2500, 1000): 1}
    lengths |= {(290, 100): 0, (900, 0): 0}  # too small a difference; an expert who wrote nothing
    assert {case: rewards.length_penalty(*case) for case in lengths} == pytest.approx(lengths)
    assert rewards.membuilder_reward(True, 0.6, 0.5) == pytest.approx(0.36)
    assert rewards.membuilder_reward(False, 1.0, 0.0) == 0


def test_the_most_retrieved_kind_but_for_the_core_counts_four_times():
    weights = rewards.contribution_weights({"core": 9, "episodic": 2, "semantic": 3})
    assert weights == {"core": 1, "episodic": 1, "semantic": 4, "procedural": 1}
    assert set(rewards.contribution_weights({"core": 5}).values()) == {1}


def test_group_advantages():
    # The mean is 0.25, and the sample standard deviation 0.5.
    assert rewards.group_advantages([1, 0, 0, 0]) == pytest.approx([1.5, -0.5, -0.5, -0.5], abs=1e-3)
    assert rewards.group_advantages([0.1] * 3) == [0, 0, 0]


def test_the_planners_and_the_rerankers_rewards():
    assert rewards.planner_reward(True, 0.8, 0.6) == pytest.approx(0.8 + 0.3 - 0.6)
    assert rewards.planner_reward(True, 0.8, 0.6, delayed_weight=0, storage_cost=0) == 0.8
    assert rewards.planner_reward(False, 0.8) == -0.4
    assert rewards.planner_reward(True, 0.1) < rewards.planner_reward(False, 0.1) == 0
    assert [rewards.citation_reward(cited) for cited in (True, False)] == [1, -1]


def test_amacs_score():
    chat = Chat(datetime.date(2024, 1, 1), (Turn(role="user", content="Well, I always swim at dawn, you know."),))
    turn = Candidate("I always swim.", chat, np.array([0.6, 0.8]), np.zeros(1))
    found = signals(turn, 0.7, np.array([[1.0, 0.0], [0.0, -1.0]]), hours=100)
    assert found == pytest.approx([0.7, 2 * 3 / (3 + 8), 1 - 0.6, 1 / math.e, 0.9])
    assert AmacWeights().scores(found) == pytest.approx(0.07 + 0.6 / 11 + 0.04 + 0.1 / math.e + 0.54)
    kinds = ["My dog is a collie.", "I'm going to paint.", "Why is the sky blue?", "I feel low.", "It rains today."]
    assert list(map(type_prior, kinds)) == [0.7, 0.5, 0.5, 0.3, 0.2]


@settings(derandomize=True, max_examples=200)
@given(*[st.lists(st.sampled_from("abcd"), max_size=12)] * 2)
def test_rouge_l_agrees_with_the_textbook_table(ours, theirs):
    table = [[0] * (len(theirs) + 1) for _ in range(len(ours) + 1)]
    for i, one in enumerate(ours):
        for j, other in enumerate(theirs):
            table[i + 1][j + 1] = table[i][j] + 1 if one == other else max(table[i][j + 1], table[i + 1][j])
    expected = 2 * table[-1][-1] / max(1, len(ours) + len(theirs))
    assert rouge_l(" ".join(ours), " ".join(theirs)) == pytest.approx(expected)


def test_only_a_turn_that_would_take_two_slots_is_condensed():
    told = "I keep bees. Is my hive of 9 frames enough?"
    assert condensed(f"{told} What else?") == f"{told} What else?"
    assert condensed(told + " What else is there to know about it?" * 12) == told
