"""95% intervals over units (users for scores, items for ratings), and agreement between raters."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from permem_gen.core.records import Record

Figures = NDArray[np.float64]
CONFIDENCE = 0.95
SHARE = (0.0, 1.0)
DIFFERENCE = (-1.0, 1.0)


class Estimate(Record):
    """A value with its 95% interval. One user gives no interval."""

    value: float
    low: float | None
    high: float | None


def estimate(
    by_unit: Sequence[Sequence[float]], statistic: Callable[[Figures], Figures], bounds: tuple[float, float] = SHARE
) -> Estimate | None:
    """Student's t on the jackknife's standard error, which for a mean is the usual one.

    `statistic` maps the sums of the units' figures, one figure a row, to a value. None where that is undefined.
    """
    from scipy.special import stdtrit

    if not by_unit:
        return None
    figures = np.array(by_unit, dtype=np.float64)
    sums = figures.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        value, one_left_out = float(statistic(sums)), statistic((sums - figures).T)
    if np.isnan(value):
        return None
    if np.isnan(one_left_out).any():  # the value rests on one unit
        return Estimate(value=value, low=None, high=None)
    freedom = len(figures) - 1
    margin = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(freedom * one_left_out.var())
    return Estimate(value=value, low=max(bounds[0], value - margin), high=min(bounds[1], value + margin))


def mean_of(values: Sequence[float], bounds: tuple[float, float] = SHARE) -> Estimate | None:
    return estimate([(value, 1) for value in values], lambda sums: sums[0] / sums[1], bounds)


def gwet_ac1(items: Sequence[Sequence[object]], categories: Sequence[object] = (True, False)) -> float | None:
    """Agreement beyond chance that, unlike kappa, stays meaningful when nearly every item passes.

    It takes the votes of any number of raters an item. None if no item was rated twice.
    """
    if all(len(votes) < 2 for votes in items):
        return None
    terms = [ac1_terms(votes, categories) for votes in items if votes]
    return float(ac1_from([sum(column) for column in zip(*terms, strict=True)]))


def ac1_terms(votes: Sequence[object], categories: Sequence[object] = (True, False)) -> list[float]:
    """What one item adds to the sums that `ac1_from` takes, so that items can be left out in turn."""
    counts, pairs = [votes.count(category) for category in categories], len(votes) * (len(votes) - 1)
    agreeing = sum(count * (count - 1) for count in counts) / pairs if pairs else 0
    return [agreeing, pairs > 0, 1, *(count / len(votes) for count in counts)]


def ac1_from(sums: Any) -> Any:
    """The sums may be numbers or arrays."""
    agreeing, rated_twice, rated, *chosen = sums
    by_chance = sum(share / rated * (1 - share / rated) for share in chosen) / (len(chosen) - 1)
    return (agreeing / rated_twice - by_chance) / (1 - by_chance)
