"""Intervals cover what they claim."""

import numpy as np
import pytest

from permem_gen.core.statistics import DIFFERENCE, estimate, mean_of


def retention(rng, users):
    return mean_of(rng.beta(6, 4, users).tolist()), 0.6


def paired_difference(rng, users):
    return mean_of((rng.beta(7, 3, users) - rng.beta(6, 4, users)).tolist(), DIFFERENCE), 0.1


def pooled_f1(rng, users):
    """Users have 50 sessions of each label, and error rates of their own."""
    hits, false_alarms = rng.binomial(50, rng.beta(16, 4, users)), rng.binomial(50, rng.beta(6, 14, users))
    counts = np.column_stack([hits, false_alarms, 50 - hits]).tolist()
    return estimate(counts, lambda n: 2 * n[0] / (2 * n[0] + n[1] + n[2])), 1.6 / (1.6 + 0.3 + 0.2)


@pytest.mark.parametrize("users", [4, 8, 20])
@pytest.mark.parametrize("draw", [retention, paired_difference, pooled_f1])
def test_95_percent_intervals_cover_93_to_97_percent(draw, users):
    rng = np.random.default_rng(0)
    covered = np.mean([found.low <= truth <= found.high for found, truth in (draw(rng, users) for _ in range(3000))])
    assert 0.93 <= covered <= 0.97


def test_one_user_gives_no_interval_and_a_share_stays_within_0_and_1():
    assert mean_of([0.5]).model_dump() == {"value": 0.5, "low": None, "high": None}
    assert mean_of([0.2, 0.8]).model_dump() == {"value": 0.5, "low": 0, "high": 1}
