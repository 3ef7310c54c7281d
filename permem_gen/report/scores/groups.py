"""Finds what can be compared like for like: scores on the same sessions of the same users, under one judge.

A folder that covers more users than another is scored again on those that they share, from its rows.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

from permem_gen.core.records import Record
from permem_gen.report.scores.coverage import Coverage, Scope
from permem_gen.report.scores.folders import ResultsFolder
from permem_gen.scoring.results import Cell, budget_text
from permem_gen.scoring.summary import Summary
from permem_gen.scoring.user_scores import Scored


@dataclass(frozen=True)
class ScoreGroup:
    scope: Scope
    gates: dict[str, tuple[ResultsFolder, str]]
    cells: dict[Cell, tuple[ResultsFolder, Cell]]
    """Both are by the page's name, and give the first folder that has the system, and its name there."""

    @property
    def systems(self) -> set[tuple[str, str]]:
        return {(cell.memory, cell.gate) for cell in self.cells}

    @property
    def judged_by(self) -> ResultsFolder | None:
        return next((folder for folder, _ in self.cells.values()), None)

    def draws_on(self, folder: ResultsFolder) -> bool:
        """For retention, if the folder has any."""
        sources = self.cells.values() if folder.judging else self.gates.values()
        return any(source is folder for source, _ in sources)

    def summary(self, coverage: Coverage) -> Summary:
        summary = Summary({name: folder.is_hindsight(gate) for name, (folder, gate) in self.gates.items()})
        for user, sessions in sorted(self.scope):
            decisions = {name: folder.decisions[gate][user] for name, (folder, gate) in self.gates.items()}
            rows: list[Record] = [
                folder.retention[cell][user].model_copy(update=dict(name))
                for name, (folder, cell) in self.cells.items()
            ]
            summary.add(Scored(coverage.outline(user, sessions), decisions, rows))
        return summary

    def left_out(self, folder: ResultsFolder) -> str:
        """What this folder has that is not in the group, and why. Empty if there is nothing."""
        judge = self.judged_by
        gates = [folder.gate_name(gate) for gate in folder.decisions if folder.gate_name(gate) not in self.gates]
        cells = [cell for cell in map(folder.named, _rated(folder)) if cell not in self.cells]
        if not gates and not cells:
            return ""
        reasons = []
        if not dict(self.scope).keys() <= dict(folder.scope).keys():
            reasons.append("not scored on all of these users")
        elif not self.scope <= folder.scope:
            reasons.append("scored on other sessions of these users")
        if cells and judge and judge.judging != folder.judging:
            reasons.append("scored under another judge or protocol")
        names = [f"{cell.memory} behind {cell.gate}" for cell in cells]
        if not reasons:
            reasons.append("a user's score is missing")
            names = [f"{name} at {budget_text(cell)}" for name, cell in zip(names, cells, strict=True)]
        return f"{', '.join(dict.fromkeys([*names, *gates]))} from {folder.label}: {', and '.join(reasons)}"


def like_for_like(folders: Sequence[ResultsFolder]) -> list[ScoreGroup]:
    """Those with scores of the first folder lead, and of them the one with the most systems, then the most users.

    None is kept whose scores another has on more users.
    """
    groups = [group for scope in _scopes(folders) for group in _groups_on(scope, folders)]
    kept = [group for group in groups if not any(_is_within(group, other) for other in groups)]

    def order(group: ScoreGroup) -> tuple[bool, int, int, int]:
        gates = 0 if group.systems else len(group.gates)
        return not group.draws_on(folders[0]), -len(group.systems), -gates, -len(group.scope)

    return sorted(kept, key=order)


def _scopes(folders: Sequence[ResultsFolder]) -> list[Scope]:
    """Each folder's, the part of it in which no score is missing, and what any two of those share."""
    own = [folder.scope for folder in folders]
    for folder in folders:
        failed = {failure.user for failure in folder.results.failures}
        by_user: list[Container[str]] = [*folder.decisions.values(), *folder.retention.values()]
        own.append(frozenset((u, n) for u, n in folder.scope if u not in failed and all(u in has for has in by_user)))
    shared = [ours & theirs for ours, theirs in combinations_with_replacement(dict.fromkeys(own), 2)]
    return [scope for scope in dict.fromkeys([*own, *shared, frozenset.intersection(*own)]) if scope]


def _groups_on(scope: Scope, folders: Sequence[ResultsFolder]) -> Iterator[ScoreGroup]:
    """One for each judge. Gates need none, so each group has them all."""
    users = dict(scope).keys()
    gates: dict[str, tuple[ResultsFolder, str]] = {}
    by_judging: dict[object, dict[Cell, tuple[ResultsFolder, Cell]]] = {}
    for folder in (folder for folder in folders if scope <= folder.scope):
        for gate, decided in folder.decisions.items():
            if users <= decided.keys():
                gates.setdefault(folder.gate_name(gate), (folder, gate))
        for cell in _rated(folder):
            if users <= folder.retention[cell].keys():
                by_judging.setdefault(folder.judging, {}).setdefault(folder.named(cell), (folder, cell))
    for cells in by_judging.values() or [{}]:
        yield ScoreGroup(scope, gates, cells)


def _rated(folder: ResultsFolder) -> list[Cell]:
    return [score.cell for score in folder.results.retention if score.retention]


def _is_within(group: ScoreGroup, other: ScoreGroup) -> bool:
    ours, theirs = group.judged_by, other.judged_by
    same_judge = not ours or (theirs is not None and ours.judging == theirs.judging)
    has_all = group.gates.keys() <= other.gates.keys() and group.cells.keys() <= other.cells.keys()
    return group.scope < other.scope and same_judge and has_all
