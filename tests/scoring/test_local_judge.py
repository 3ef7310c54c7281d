import numpy as np
import pytest

from permem_gen.benchmark.loading import load
from permem_gen.scoring.judges.local.fit import fit, turn_pairs, written_pairs
from permem_gen.scoring.judges.local.judge import LocalJudge, shipped_weights

FACT = "The user swims at the Northside pool on Tuesdays for 45 minutes."


def verdicts(fact, *entries):
    return LocalJudge().keeps(fact, entries)


@pytest.mark.heavy
def test_balanced_accuracy_on_users_left_out():
    pairs = written_pairs()
    accepted = np.array([verdicts(pair.fact, pair.entry)[0] for pair in pairs])
    present = np.array([pair.present for pair in pairs])
    assert (accepted[present].mean() + 1 - accepted[~present].mean()) / 2 >= 0.82


def test_a_fitted_fact_is_judged_by_the_fold_without_its_user():
    weights = shipped_weights()
    without = {user: fold.model for fold in weights.folds for user in fold.left_out}
    assert all(weights.model_for(pair.fact) is without[pair.user] for pair in written_pairs())
    assert all(weights.model_for(fact.fact) is without[user.id] for user in load("sample") for fact in user.facts)
    assert weights.model_for(FACT) is weights.model


@pytest.mark.heavy
def test_refitting_gives_nearly_the_shipped_weights():
    refitted = fit(written_pairs() + [pair for user in load("sample") for pair in turn_pairs(user)])
    for ours, shipped in zip([refitted, *refitted.folds], [shipped_weights(), *shipped_weights().folds], strict=True):
        assert ours.model.weights == pytest.approx(shipped.model.weights, abs=0.1)


@pytest.mark.parametrize(
    "entry",
    [
        FACT,
        f"Has no car. {FACT} Does not like tea.",
        "Swims 45 min at Northside pool every Tuesday",
        "Work is busy. I swim forty-five minutes at the Northside pool on Tuesdays. What should I eat afterwards?",
    ],
)
def test_accepts(entry):
    assert verdicts(FACT, entry) == [True]


@pytest.mark.parametrize(
    "entry",
    [
        f"It is not true that {FACT}",
        f"{FACT} This is no longer true.",
        "The user doesn't swim at the Northside pool on Tuesdays for 45 minutes.",
        "I used to swim at the Northside pool on Tuesdays for 45 minutes.",
        "User no longer swims at the Northside pool on Tuesdays for 45 minutes.",
        "The user swims at the Northside pool on Tuesdays for 20 minutes.",
        "The user swims at the Northside pool on Fridays for 45 minutes.",
        "The user's sister swims at the Northside pool on Tuesdays for 45 minutes.",
        "User asked about swimming pools.",
        "User is repainting the kitchen.",
        "",
    ],
)
def test_rejects(entry):
    assert verdicts(FACT, entry) == [False]
