"""Gwet's AC1: agreement beyond chance that, unlike kappa, stays meaningful when nearly every item passes."""

from collections.abc import Sequence
from typing import Any


def gwet_ac1(items: Sequence[Sequence[object]], categories: Sequence[object] = (True, False)) -> float | None:
    """From the votes of any number of raters an item. None if no item was rated twice."""
    if all(len(votes) < 2 for votes in items):
        return None
    terms = [ac1_terms(votes, categories) for votes in items if votes]
    return float(ac1_from([sum(column) for column in zip(*terms, strict=True)]))


def ac1_terms(votes: Sequence[object], categories: Sequence[object] = (True, False)) -> list[float]:
    """What one item adds to the sums that `ac1_from` takes, so that items can be resampled."""
    counts, pairs = [votes.count(category) for category in categories], len(votes) * (len(votes) - 1)
    agreeing = sum(count * (count - 1) for count in counts) / pairs if pairs else 0
    return [agreeing, pairs > 0, 1, *(count / len(votes) for count in counts)]


def ac1_from(sums: Any) -> Any:
    """The sums may be numbers or arrays."""
    agreeing, rated_twice, rated, *chosen = sums
    by_chance = sum(share / rated * (1 - share / rated) for share in chosen) / (len(chosen) - 1)
    return (agreeing / rated_twice - by_chance) / (1 - by_chance)
