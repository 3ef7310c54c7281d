"""Reads results folders, once they are known to be about this benchmark."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from permem_gen.benchmark.fingerprint import is_fingerprint_of
from permem_gen.benchmark.selection import scored_part
from permem_gen.core.errors import InputError
from permem_gen.report.paths import PathHider
from permem_gen.report.scores.coverage import Coverage, Scope
from permem_gen.scoring.comparison import conditions_of
from permem_gen.scoring.results import (
    Cell,
    Decision,
    FactHistory,
    Results,
    UserRetention,
    read_result_rows,
    require_whole,
)

SESSIONS_PRICED = 100


class Outlay(NamedTuple):
    """What a system takes for `SESSIONS_PRICED` sessions, whether it stores them or not. None is unknown."""

    dollars: float | None
    tokens: float | None
    calls: float | None


@dataclass(frozen=True)
class ResultsFolder:
    """Local paths are cut from every name in it."""

    path: Path
    label: str
    results: Results
    scope: Scope
    judging: tuple[object, ...] | None
    """Equal for folders whose retention means the same. None if it has none."""
    decisions: dict[str, dict[str, list[bool]]]
    """By gate, then by user."""
    retention: dict[Cell, dict[str, UserRetention]]
    hide: Callable[[str], str]
    gate_names: dict[str, str] = field(default_factory=dict)
    memory_names: dict[str, str] = field(default_factory=dict)
    """These two hold the page's name for each system that shares its own with a different one in another folder."""

    def gate_name(self, gate: str) -> str:
        return self.gate_names.get(gate, gate)

    def named(self, cell: Cell) -> Cell:
        memory = self.memory_names.get(cell.memory, cell.memory)
        return cell.cell.model_copy(update={"memory": memory, "gate": self.gate_name(cell.gate)})

    def is_hindsight(self, gate: str) -> bool:
        return any(score.hindsight for score in self.results.gates if score.gate == gate)

    def histories(self) -> Iterator[tuple[Cell, FactHistory]]:
        for row in read_result_rows(self.path, FactHistory):
            yield self.named(_hidden(row, self.hide)), row

    def judge(self) -> dict[str, str]:
        """What a caption says of how retention was decided."""
        if not self.judging:
            return {}
        [judge] = self.results.components["judge"]
        details = ", ".join(filter(None, [judge.library, judge.model]))
        name = f"{judge.name} ({details})" if details else judge.name
        return {"judge": name, "protocol": self.results.settings["protocol"]}

    def outlay(self, gate: str, cell: Cell | None = None) -> Outlay:
        """Of the gate, and of the memory system behind it if a cell is given. It is a mean over all this folder's."""
        of_gate = next((cost for cost in self.results.costs if not cost.cell and cost.system == gate), None)
        payers = [] if gate == "universal" else [(of_gate, set(self.decisions[gate]))]
        if cell:
            payers.append((self.results.cost_of(cell), set(self.retention[cell])))
        parts: list[list[float | None]] = [[0, 0, 0]]
        for cost, users in payers:
            sessions = sum(count for user, count in self.scope if user in users)
            if not cost or not sessions:
                return Outlay(None, None, None)
            tokens = None if cost.input_tokens is None else cost.input_tokens + (cost.output_tokens or 0)
            parts.append([n and n * SESSIONS_PRICED / sessions for n in (cost.cost, tokens, cost.calls)])
        return Outlay(*(None if None in own else sum(own) for own in zip(*parts, strict=True)))


def read_folders(paths: Sequence[Path], coverage: Coverage) -> list[ResultsFolder]:
    """A folder that is given twice counts once."""
    distinct = {path.resolve(): path for path in paths}
    loaded = {path: Results.load(path) for path in distinct.values()}
    hider = PathHider([name for results in loaded.values() for name in _typed_names(results)])
    folders, labels = [], Counter[str]()
    for resolved, path in distinct.items():
        results = loaded[path]
        require_whole(results, path)
        labels[name := resolved.name] += 1
        label = name if labels[name] == 1 else f"{name} {labels[name]}"
        folders.append(_read(path, label, results, hider, coverage))
    return folders


def _read(path: Path, label: str, results: Results, hider: PathHider, coverage: Coverage) -> ResultsFolder:
    hide = cache(hider)
    decisions: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for decision in read_result_rows(path, Decision):
        decisions[hide(decision.gate)][decision.user].append(decision.store)
    users = {user for own in decisions.values() for user in own} | {failure.user for failure in results.failures}
    scope = _matching_scope(results, path, users, coverage)
    # Every gate is scored beside this one, though its decisions are written only if it was asked for.
    decisions.setdefault("universal", {user: [True] * sessions for user, sessions in scope})
    retention: dict[Cell, dict[str, UserRetention]] = defaultdict(dict)
    for row in read_result_rows(path, UserRetention):
        retention[_hidden(row, hide)][row.user] = row
    judging = None
    if any(score.retention for score in results.retention):
        # All of `compare`'s conditions but the sessions scored, which `scope` tells user by user.
        judging = tuple(
            conditions_of(results.model_copy(update={"settings": results.settings | {"data": ""}})).values()
        )
    shown = Results.model_validate(hider(results.model_dump()))
    return ResultsFolder(path, label, shown, scope, judging, dict(decisions), dict(retention), hide)


def _matching_scope(results: Results, path: Path, users: set[str], coverage: Coverage) -> Scope:
    """Names prove nothing, so this compares the digest of the sessions that were scored."""
    benchmark, cut = coverage.benchmark, (results.settings["variant"], results.settings["sessions"])
    known = [user for user in benchmark.user_ids if user in users]
    if not is_fingerprint_of(results.settings["data"], (scored_part(benchmark[user], *cut) for user in known)):
        raise InputError(
            f"{path} holds results for another benchmark: the sessions that it scored (of '{results.benchmark}') "
            f"are not those of '{benchmark.name}'. Give the BENCH and --cutoffs that were scored, or score this one."
        )
    return frozenset((user, len(scored_part(coverage.outline(user), *cut).sessions)) for user in known)


def _typed_names(results: Results) -> Iterator[str]:
    for parts in results.components.values():
        yield from (name for part in parts for name in (part.name, part.model) if name)
    yield from (value for value in results.settings.values() if isinstance(value, str))


def _hidden(row: Cell, hide: Callable[[str], str]) -> Cell:
    return Cell(memory=hide(row.memory), gate=hide(row.gate), budget=row.budget, token_budget=row.token_budget)
