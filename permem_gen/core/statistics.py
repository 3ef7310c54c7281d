"""95% intervals by the percentile bootstrap, resampling units: users for scores, and items for ratings."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from permem_gen.core.records import Record

Figures = NDArray[np.float64]

_RESAMPLES = 2000


class Estimate(Record):
    """A value with its 95% interval, by bootstrap over users. One user gives no interval."""

    value: float
    low: float | None
    high: float | None


def bootstrap(by_unit: Sequence[Sequence[float]], statistic: Callable[[Figures], Figures]) -> Estimate | None:
    """`statistic` maps the sums of the units' figures, one figure a row, to a value. None where that is undefined."""
    units = len(by_unit)
    if not units:
        return None
    figures = np.array(by_unit, dtype=np.float64)
    draws = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), size=_RESAMPLES)
    with np.errstate(divide="ignore", invalid="ignore"):
        value, resampled = float(statistic(figures.sum(axis=0))), statistic((draws @ figures).T)
    if np.isnan(value):
        return None
    if units == 1:
        return Estimate(value=value, low=None, high=None)
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    return Estimate(value=value, low=low, high=high)


def mean_of(values: Sequence[float]) -> Estimate | None:
    return bootstrap([(value, 1) for value in values], lambda sums: sums[0] / sums[1])
