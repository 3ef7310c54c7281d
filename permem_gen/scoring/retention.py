"""Finds out in which sessions each fact was held, asking the judge as little as it can, and why it was lost."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from permem_gen.llm.client import together
from permem_gen.scoring.budget import HeldSpan
from permem_gen.scoring.harness import Trace
from permem_gen.scoring.judges.running import RunningJudge
from permem_gen.scoring.lives import Lifetime
from permem_gen.scoring.results import Loss
from permem_gen.scoring.settings import RetentionProtocol

State = Literal["held"] | Loss
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class FactOutcome:
    """One fact in one trace."""

    kept: list[bool]
    states: list[State]
    """For each check. Empty where the judge gives no verdict on single entries."""
    superseded_held: int
    forgotten_held: int = 0


class Holdings:
    """What every trace of one user and one system held, as masks over one list of texts."""

    def __init__(self, traces: list[Trace]) -> None:
        self.traces = traces
        self.texts = list(dict.fromkeys(span.text for trace in traces for span in trace.enforcer.spans))
        column = {text: index for index, text in enumerate(self.texts)}
        shape = (len(traces), len(traces[0].stored), len(self.texts))
        self.held: Mask = np.zeros(shape, dtype=bool)
        self.fleeting: Mask = np.zeros(shape, dtype=bool)
        """Written and evicted within one session."""
        self.spans: dict[tuple[int, int], list[HeldSpan]] = defaultdict(list)
        for row, trace in enumerate(traces):
            for span in trace.enforcer.spans:
                index = column[span.text]
                self.held[row, span.start : span.end, index] = True
                self.fleeting[row, span.start, index] |= span.start == span.end
                self.spans[row, index].append(span)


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


async def _by_group(
    life: Lifetime, order: NDArray[np.intp], holdings: Holdings, judge: RunningJudge
) -> list[FactOutcome]:
    groups = [
        [
            tuple(holdings.texts[index] for index in order[held[now, order]][: judge.entries_shown])
            for now in life.checks
        ]
        for held in holdings.held
    ]
    asked = [group for group in dict.fromkeys(group for own in groups for group in own) if group]
    verdicts = dict(
        zip(asked, await together(judge.running.call("keep_together", life.fact.fact, g) for g in asked), strict=True)
    )
    return [FactOutcome([verdicts.get(group, False) for group in own], [], 0) for own in groups]


async def _by_entry(
    life: Lifetime, order: NDArray[np.intp], holdings: Holdings, judge: RunningJudge
) -> list[FactOutcome]:
    moments, born = life.checks + life.superseded + life.forgotten, life.checks[0]
    if judge.entries_shown is None:
        keepers = np.flatnonzero(await judge.keeps(life.fact.fact, holdings.texts))
        present = holdings.held[:, :, keepers][:, moments].any(axis=2)
    else:
        # One more look, before the eviction that ends the fact's own session, tells evicted from never written.
        at_birth = (holdings.held[:, born] | holdings.fleeting[:, born])[:, None]
        shown, columns = _nearest(
            np.concatenate([holdings.held[:, moments], at_birth], axis=1), order, judge.entries_shown
        )
        keeps = await _verdicts(life.fact.fact, [holdings.texts[index] for index in columns], shown, judge)
        keepers, present = columns[keeps], shown[:, :-1, keeps].any(axis=2)
    outcomes = []
    for row, found in enumerate(np.asarray(present).tolist()):
        spans = [span for index in keepers.tolist() for span in holdings.spans.get((row, index), [])]
        stored, kept = holdings.traces[row].stored[born], found[: len(life.checks)]
        checks = zip(life.checks, kept, strict=True)
        states: list[State] = ["held" if held else _loss(spans, born, now, stored) for now, held in checks]
        after, stale = found[len(life.checks) :], len(life.superseded)
        outcomes.append(FactOutcome(kept, states, sum(after[:stale]), sum(after[stale:])))
    return outcomes


def _nearest(held: Mask, order: NDArray[np.intp], count: int) -> tuple[Mask, NDArray[np.intp]]:
    """Which texts the judge is shown at each look, among those it is ever shown; and which those are, nearest first."""
    ranked = held[:, :, order]
    shown = ranked & (ranked.cumsum(axis=2, dtype=np.int32) <= count)
    ever = shown.any(axis=(0, 1))
    return shown[:, :, ever], order[ever]


async def _verdicts(fact: str, texts: list[str], shown: Mask, judge: RunningJudge) -> Mask:
    """Which texts are known to keep the fact, once every look is settled. One yes settles a look."""
    known = [judge.known(fact, text) for text in texts]
    keeps = np.array([verdict is True for verdict in known], dtype=bool)
    unasked = np.array([verdict is None for verdict in known], dtype=bool)
    while (wanted := np.flatnonzero(shown[~shown[:, :, keeps].any(axis=2)].any(axis=0) & unasked)).size:
        batch = wanted[: judge.entries_shown]
        keeps[batch] = await judge.keeps(fact, [texts[index] for index in batch])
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
