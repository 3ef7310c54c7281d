"""Ranks a group's memory systems as `compare` does, and its gates by F1. Hindsight is ranked apart."""

from collections import defaultdict
from typing import NamedTuple

from permem_gen.core.display import Table, dollars
from permem_gen.core.statistics import CONFIDENCE, Estimate
from permem_gen.report.scores.folders import SESSIONS_PRICED, Outlay
from permem_gen.report.scores.groups import ScoreGroup
from permem_gen.scoring.comparison import Entrant, in_rank
from permem_gen.scoring.results import Cell, GateScore, budget_text
from permem_gen.scoring.results_text import count_text, interval_text
from permem_gen.scoring.summary import Summary

_INTERVAL = f"[{CONFIDENCE:.0%}]"
_OUTLAY = [f"{what} per {SESSIONS_PRICED} sessions" for what in ("Calls", "Model tokens", "Cost")]


class Placing(NamedTuple):
    """A gate by its F1, or a memory system behind a gate by its retention under one budget."""

    gate: str
    cell: Cell | None
    hindsight: bool
    users: int
    rank: int
    score: Estimate
    behind_first: Estimate | None
    tokens_held: float | None
    outlay: Outlay

    @property
    def name(self) -> str:
        return f"{self.cell.memory} behind {self.gate}" if self.cell else self.gate

    @property
    def budget(self) -> str:
        return budget_text(self.cell) if self.cell else ""


def system_placings(group: ScoreGroup, summary: Summary) -> list[Placing]:
    """By budget from the smallest, online before hindsight, and then by rank."""
    leagues: dict[tuple[float, float, bool], list[Entrant]] = defaultdict(list)
    for score in summary.retention():
        if score.retention:
            folder, cell = group.cells[score.cell]
            rates = {user: folder.retention[cell][user].retention for user, _ in sorted(group.scope)}
            known = {user: rate for user, rate in rates.items() if rate is not None}
            league = (score.token_budget or float("inf"), score.budget or float("inf"), score.hindsight)
            leagues[league].append(Entrant(folder.path, folder.results, score, known, score.retention))
    placings = []
    for own in (standing for league in sorted(leagues) for standing in in_rank(leagues[league])):
        folder, cell = group.cells[own.cell]
        figures = (own.retention, own.behind_first, own.tokens_held, folder.outlay(cell.gate, cell))
        placings.append(Placing(own.gate, own.cell, own.hindsight, own.users, own.rank, *figures))
    return placings


def gate_placings(group: ScoreGroup, summary: Summary) -> list[Placing]:
    gaps = {(own.first, own.second): own.difference for own in summary.differences() if own.measure == "f1"}
    gaps |= {(second, first): negated(gap) for (first, second), gap in gaps.items()}
    placings = []
    for hindsight in (False, True):
        league = [
            (s, s.f1) for s in _overall(summary).values() if s.f1 and s.hindsight == hindsight and s.gate in group.gates
        ]
        league.sort(key=lambda pair: -pair[1].value)
        for score, f1 in league:
            folder, gate = group.gates[score.gate]
            rank = 1 + sum(other.value > f1.value for _, other in league)
            behind = gaps.get((score.gate, league[0][0].gate))
            placings.append(
                Placing(score.gate, None, hindsight, score.users, rank, f1, behind, None, folder.outlay(gate))
            )
    return placings


def negated(gap: Estimate) -> Estimate:
    low, high = (None if bound is None else 0 - bound for bound in (gap.high, gap.low))
    return Estimate(value=0 - gap.value, low=low, high=high)


def budgets_table(placings: list[Placing]) -> Table:
    budgets = list(dict.fromkeys(own.budget for own in placings))
    scores: dict[tuple[bool, str, str], dict[str, Estimate]] = defaultdict(dict)
    for own in placings:
        scores[own.hindsight, own.cell.memory if own.cell else "", own.gate][own.budget] = own.score
    rows = [
        [memory, gate, _timing(hindsight), *(interval_text(own.get(budget)) for budget in budgets)]
        for (hindsight, memory, gate), own in sorted(scores.items(), key=lambda pair: pair[0][0])
    ]
    header = ["Memory", "Gate", "Decides", *(f"At {budget} {_INTERVAL}" for budget in budgets)]
    return Table(header, rows, 3, "Retention at each budget")


def systems_table(placings: list[Placing]) -> Table:
    rows = [
        [
            *(own.budget, own.cell.memory if own.cell else "", own.gate, _timing(own.hindsight), own.rank, own.users),
            *(interval_text(own.score), interval_text(own.behind_first, "+"), count_text(own.tokens_held)),
        ]
        for own in placings
    ]
    header = ["Budget", "Memory", "Gate", "Decides", "Rank", "Users"]
    header += [f"Retention {_INTERVAL}", f"Less the first {_INTERVAL}", "Tokens held"]
    return _with_outlay(Table(header, rows, 4, "Memory systems, ranked"), placings)


def gates_table(placings: list[Placing], summary: Summary) -> Table:
    scores = _overall(summary)
    rows = [
        [
            *(own.gate, _timing(own.hindsight), own.rank, own.users),
            *(interval_text(own.score), interval_text(own.behind_first, "+")),
            *(f"{rate.value:.3f}" if rate else "-" for rate in (scores[own.gate].fnr, scores[own.gate].fpr)),
        ]
        for own in placings
    ]
    header = ["Gate", "Decides", "Rank", "Users", f"F1 {_INTERVAL}", f"Less the first {_INTERVAL}", "FNR", "FPR"]
    return _with_outlay(Table(header, rows, 2, "Gates, ranked"), placings)


def _with_outlay(table: Table, placings: list[Placing]) -> Table:
    if all(own.outlay.calls == 0 for own in placings):
        return table
    rows = [
        [*row, count_text(own.outlay.calls), count_text(own.outlay.tokens), dollars(own.outlay.dollars)]
        for row, own in zip(table.rows, placings, strict=True)
    ]
    return table._replace(header=[*table.header, *_OUTLAY], rows=rows)


def _overall(summary: Summary) -> dict[str, GateScore]:
    return {score.gate: score for score in summary.gates() if score.part == "all"}


def _timing(hindsight: bool) -> str:
    return "hindsight" if hindsight else "online"
