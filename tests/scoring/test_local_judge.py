from collections import Counter

import numpy as np
import pytest

import permem_gen
from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.scoring.judges.local.entailment import entailment_features
from permem_gen.scoring.judges.local.first import FirstLocalJudge
from permem_gen.scoring.judges.local.fit import written_pairs
from permem_gen.scoring.judges.local.judge import LocalJudge, shipped_weights

FACT = "The user swims at the Northside pool on Tuesdays for 45 minutes."


@pytest.fixture(params=[LocalJudge, FirstLocalJudge])
def verdicts(request):
    return lambda fact, *entries: request.param().keeps(fact, entries)


@pytest.mark.slow
def test_its_measured_error_is_what_it_gives_on_users_never_fitted_on():
    fitted = {user for fold in shipped_weights().folds for user in fold.left_out}
    pairs = [pair for pair in written_pairs("reference") if pair.user not in fitted]
    present, wrong = np.array([[pair.present, pair.kind == "wrong"] for pair in pairs]).T
    for judge in (FirstLocalJudge(), LocalJudge()):
        accepted = np.array([judge.keeps(pair.fact, [pair.entry])[0] for pair in pairs])
        missed, passed = 1 - accepted[present].mean(), accepted[~present].mean()
        assert f"misses {missed:.0%}" in judge.measured_error and f"accepts {passed:.0%}" in judge.measured_error
    assert 1 - (missed + passed) / 2 >= 0.88 and accepted[wrong].mean() <= 0.15


def test_a_fitted_fact_is_judged_by_the_fold_without_its_user():
    weights = shipped_weights()
    without = {user: fold.model for fold in weights.folds for user in fold.left_out}
    reference = permem_gen.load("reference")
    assert {reference.splits[user] for user in without if user in reference.user_ids} == {"train"}
    facts = [(user.id, fact.fact) for user in [*permem_gen.load("sample"), *reference] for fact in user.facts]
    facts += [(pair.user, pair.fact) for pair in written_pairs("sample") + written_pairs("reference")]
    owners = Counter(text_fingerprint(fact) for _, fact in set(facts))
    for user, fact in facts:
        fitted = user in without and owners[text_fingerprint(fact)] == 1
        assert weights.model_for(fact) is (without[user] if fitted else weights.model)


def test_the_entailment_model_gives_the_logits_that_it_gives_in_torch():
    logits = entailment_features("A man swims in the lake.", "A man is in water.")[:3]
    assert logits == pytest.approx([-4.1439, 4.4437, -0.5430], abs=1e-3)


def test_results_name_the_judges_version_and_error(small_bench):
    results = permem_gen.evaluate(small_bench, "out", users=1, progress=False)
    [judge] = results.components["judge"]
    assert (judge.library, results.retention[0].retention.value) == ("version 2", 1)
    assert judge.measured_error in str(permem_gen.compare("out"))


@pytest.mark.parametrize(
    "entry",
    [
        FACT,
        f"Has no car. {FACT} Does not like tea.",
        "Swims 45 min at Northside pool every Tuesday",
        "Work is busy. I swim forty-five minutes at the Northside pool on Tuesdays. What should I eat afterwards?",
    ],
)
def test_accepts(verdicts, entry):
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
def test_rejects(verdicts, entry):
    assert verdicts(FACT, entry) == [False]
