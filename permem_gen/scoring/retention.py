"""Finds out in which sessions each fact was held, asking the judge as little as it can, and why it was lost."""

import asyncio
from dataclasses import dataclass
from typing import Literal

import numpy as np

from permem_gen.llm.client import together
from permem_gen.scoring.budget import HeldSpan
from permem_gen.scoring.holdings import Holdings, Indices, Mask
from permem_gen.scoring.judges.running import RunningJudge
from permem_gen.scoring.lives import Lifetime
from permem_gen.scoring.results import Loss
from permem_gen.scoring.settings import RetentionProtocol
from permem_gen.scoring.traces import Trace

State = Literal["held"] | Loss


@dataclass(frozen=True)
class FactOutcome:
    """One fact in one trace."""

    kept: list[bool]
    states: list[State]
    """For each check. Empty where the judge gives no verdict on single entries."""
    superseded_held: int
    forgotten_held: int = 0


async def judge_lives(
    lives: list[Lifetime], traces: list[Trace], judge: RunningJudge, protocol: RetentionProtocol
) -> list[list[FactOutcome]]:
    """For each life, its outcome in each trace."""
    holdings = Holdings(traces)
    facts = [life.fact.fact for life in lives]
    orders = [np.arange(len(holdings.texts))] * len(lives)
    if judge.entries_shown and facts and holdings.texts:
        vectors = await asyncio.to_thread(judge.embedder, facts + holdings.texts)
        orders = list((-vectors[: len(facts)] @ vectors[len(facts) :].T).argsort(axis=1, kind="stable"))
    pairs = zip(lives, orders, strict=True)
    if protocol == "reference" and judge.running.has("keep_together"):
        return await together(_by_group(life, order, holdings, judge) for life, order in pairs)
    return await together(_by_entry(life, order, holdings, judge) for life, order in pairs)


async def _by_group(life: Lifetime, order: Indices, holdings: Holdings, judge: RunningJudge) -> list[FactOutcome]:
    shown = _nearest(holdings.after_eviction[:, life.checks], order, judge.entries_shown or len(order) + 1)
    groups = [[tuple(holdings.texts[i] for i in order[ranks[ranks < len(order)]]) for ranks in own] for own in shown]
    asked = [group for group in dict.fromkeys(group for own in groups for group in own) if group]
    verdicts = dict(
        zip(asked, await together(judge.running.call("keep_together", life.fact.fact, g) for g in asked), strict=True)
    )
    return [FactOutcome([verdicts.get(group, False) for group in own], [], 0) for own in groups]


async def _by_entry(life: Lifetime, order: Indices, holdings: Holdings, judge: RunningJudge) -> list[FactOutcome]:
    moments, born = life.checks + life.superseded + life.forgotten, life.checks[0]
    if judge.entries_shown is None:
        seen = holdings.seen_between(born, max(moments))
        keepers = seen[np.flatnonzero(await judge.keeps(life.fact.fact, [holdings.texts[i] for i in seen.tolist()]))]
        present = [holdings.covered(holdings.spans_of(row, keepers))[moments] for row in range(len(holdings.traces))]
    else:
        # One more look, before the eviction that ends the fact's own session, tells evicted from never written.
        looks = [holdings.after_eviction[:, moments], holdings.before_eviction[:, [born]]]
        shown = np.concatenate([_nearest(held, order, judge.entries_shown) for held in looks], axis=1)
        keeps = await _verdicts(life.fact.fact, [holdings.texts[index] for index in order.tolist()], shown, judge)
        keepers, present = order[keeps[:-1]], list(keeps[shown[:, :-1]].any(axis=2))
    outcomes = []
    for row, found in enumerate(np.asarray(present).tolist()):
        spans = holdings.spans_of(row, keepers)
        stored, kept = holdings.traces[row].stored[born], found[: len(life.checks)]
        checks = zip(life.checks, kept, strict=True)
        states: list[State] = ["held" if held else _loss(spans, born, now, stored) for now, held in checks]
        after, stale = found[len(life.checks) :], len(life.superseded)
        outcomes.append(FactOutcome(kept, states, sum(after[:stale]), sum(after[stale:])))
    return outcomes


def _nearest(held: Indices, order: Indices, count: int) -> Indices:
    """At each look, the places in `order` of the `count` nearest texts held, padded with a place past the last."""
    places = np.append(np.argsort(order), len(order))[held]
    padded = np.pad(places, [(0, 0), (0, 0), (0, max(0, count - held.shape[2]))], constant_values=len(order))
    return np.sort(np.partition(padded, count - 1)[:, :, :count])


async def _verdicts(fact: str, texts: list[str], shown: Indices, judge: RunningJudge) -> Mask:
    """Which texts are known to keep the fact, once every look is settled. One yes settles a look."""
    keeps, unasked = np.zeros((2, len(texts) + 1), dtype=bool)
    for place in np.unique(shown[shown < len(texts)]).tolist():
        known = judge.known(fact, texts[place])
        keeps[place], unasked[place] = known is True, known is None
    while (wanted := np.unique((unsettled := shown[~keeps[shown].any(axis=2)])[unasked[unsettled]])).size:
        batch = wanted[: judge.entries_shown]
        keeps[batch] = await judge.keeps(fact, [texts[place] for place in batch])
        unasked[batch] = False
    return keeps


def _loss(keepers: list[HeldSpan], born: int, now: int, stored: bool) -> Loss:
    """`keepers` are the spans of the entries that keep the fact."""
    last: tuple[int, Loss] = (born - 1, "never_written" if stored else "gated_out")
    for span in keepers:
        if span.start <= now:
            if span.end is None or span.fate is None or span.end > now:
                return "crowded_out"
            if span.end > last[0]:
                last = (span.end, span.fate)
    return last[1]
