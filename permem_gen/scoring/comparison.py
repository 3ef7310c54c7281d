"""Ranks the systems of several results folders, once they are known to have been scored alike."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from permem_gen.core.decoding import PathLike
from permem_gen.core.display import Table, dollars
from permem_gen.core.errors import InputError
from permem_gen.core.records import Record
from permem_gen.core.statistics import CONFIDENCE, DIFFERENCE, Estimate, mean_of
from permem_gen.scoring.baselines import baseline_folders, folder_name, own_folders
from permem_gen.scoring.cautions import unlike_entries
from permem_gen.scoring.results import (
    Cell,
    Results,
    RetentionScore,
    UserRetention,
    budget_text,
    read_result_rows,
    require_whole,
)
from permem_gen.scoring.results_text import count_text, interval_text, judge_text

_DEFAULT_BASELINE = "raw-test"
_BASELINE_BUDGET = "--budget none --token-budget 1000"


class Standing(Cell):
    folder: str
    rank: int
    """Among those with the same budget."""
    hindsight: bool
    users: int
    retention: Estimate
    behind_first: Estimate | None
    """Its retention less that of the first in rank, paired by user."""
    tokens_held: float | None
    cost: float | None
    """Of the memory system with its gate. None is unknown."""


class Comparison(Record):
    benchmark: str
    judge: str
    standings: list[Standing]
    notes: list[str]

    def __str__(self) -> str:
        rows = [
            [
                *(budget_text(own), own.rank, own.memory, own.gate + (" (hindsight)" if own.hindsight else "")),
                *(own.folder, own.users, count_text(own.tokens_held), dollars(own.cost)),
                *(interval_text(own.retention), interval_text(own.behind_first, "+")),
            ]
            for own in self.standings
        ]
        header = ["Budget", "Rank", "Memory", "Gate", "Folder", "Users", "Tokens held", "Cost"]
        header += [f"Retention [{CONFIDENCE:.0%}]", f"Less the first [{CONFIDENCE:.0%}]"]
        title = f"Memory Retention Rate on {self.benchmark} ({self.judge})"
        return "\n".join([str(Table(header, rows, 5, title)), *self.notes])


@dataclass(frozen=True)
class Entrant:
    folder: Path
    results: Results
    score: RetentionScore
    by_user: dict[str, float]
    retention: Estimate


def compare(*folders: PathLike) -> Comparison:
    """Rank every memory system in these results folders, budget by budget. It prints as a table.

    Raises `InputError` unless they were scored on the same sessions, under the same protocol and judge.
    The word `"baselines"` adds the results that ship for `reference` and were scored so.
    """
    own_paths, with_baselines = own_folders(folders)
    loaded = {path: Results.load(path) for path in own_paths}
    if with_baselines:
        loaded |= _baselines_like(next(iter(loaded.values()), None))
    if not loaded:
        raise InputError("Name at least one results folder.")
    (first, ours), *others = loaded.items()
    by_budget: dict[tuple[int | None, int | None], list[Entrant]] = defaultdict(list)
    for folder, results in loaded.items():
        require_whole(results, folder)
        if not (entrants := list(_entrants(folder, results))):
            remedy = "Run its command again" if results.failures else "Use `evaluate` on data with reference memories"
            raise InputError(f"{folder} has no retention scores. {remedy}.")
        for entrant in entrants:
            by_budget[entrant.score.budget, entrant.score.token_budget].append(entrant)
    for folder, results in others:
        for what, value in conditions_of(results).items():
            if value != (wanted := conditions_of(ours)[what]):
                raise InputError(
                    f"{first} and {folder} cannot be compared, as they differ in {what} ({wanted} and {value}). "
                    "Score one of them again as the other was scored: its journal keeps what it has paid for."
                )
    notes = [f"{folder} lacks {len(own.failures)} score(s)." for folder, own in loaded.items() if own.failures]
    baselines = {budget for budget, own in by_budget.items() if any(one.folder not in own_paths for one in own)}
    if with_baselines and (alone := [own[0].score for budget, own in by_budget.items() if budget not in baselines]):
        notes.append(f"No baseline has a budget of {budget_text(alone[0])}. Most have {_BASELINE_BUDGET}.")
    notes += unlike_entries([score for results in loaded.values() for score in results.retention])
    standings = [standing for entrants in by_budget.values() for standing in in_rank(entrants)]
    judge = f"{ours.settings['protocol']} protocol, {judge_text(ours)}"
    return Comparison(benchmark=ours.benchmark, judge=judge, standings=standings, notes=notes)


def _baselines_like(ours: Results | None) -> dict[Path, Results]:
    """With no results of the user's own, those of the test users, which most systems have."""
    every = {path: results for path in baseline_folders() if (results := Results.load(path)).retention}
    wanted = conditions_of(ours or next(own for path, own in every.items() if path.name == _DEFAULT_BASELINE))
    if not (alike := {path: results for path, results in every.items() if conditions_of(results) == wanted}):
        raise InputError(
            "No baselines were scored as yours were. Score on `reference` with --split test, the default judge and "
            f"protocol, and {_BASELINE_BUDGET}. `report --results baselines` also takes other users."
        )
    return alike


def conditions_of(results: Results) -> dict[str, object]:
    settings, [judge] = results.settings, results.components["judge"]
    version = judge.library or ("version 1" if judge.name == "local" else None)  # format 1 knew no other
    name = "local" if judge.name == "local-1" else judge.name
    return {
        "the benchmark, or the users and sessions scored": f"fingerprint {settings['data']}",
        "the protocol": settings["protocol"],
        "the judge": " ".join(filter(None, [name, version, judge.model])),
        "the embedder that picks the judge's entries": settings["embedder"] if judge.model else None,
    }


def _entrants(folder: Path, results: Results) -> Iterator[Entrant]:
    rates: dict[Cell, dict[str, float]] = defaultdict(dict)
    for row in read_result_rows(folder, UserRetention):
        if row.retention is not None:
            rates[row.cell][row.user] = row.retention
    for score in results.retention:
        if score.retention:
            yield Entrant(folder, results, score, rates[score.cell], score.retention)


def in_rank(entrants: list[Entrant]) -> Iterator[Standing]:
    """A baseline that several folders have, with the same scores, stands once."""
    distinct: dict[object, Entrant] = {}
    for own in entrants:
        distinct.setdefault((own.score.cell, *own.by_user.items()), own)
    ranked = sorted(distinct.values(), key=lambda own: -own.retention.value)
    first = ranked[0].by_user
    for own in ranked:
        gaps = [rate - first[user] for user, rate in own.by_user.items() if user in first]
        parts = [own.results.cost_of(own.score)]
        parts += [cost for cost in own.results.costs if not cost.cell and cost.system == own.score.gate]
        costs = [part.cost for part in parts if part and part.cost is not None]
        yield Standing(
            **dict(own.score.cell),
            folder=folder_name(own.folder),
            rank=1 + sum(other.retention.value > own.retention.value for other in ranked),
            hindsight=own.score.hindsight,
            users=own.score.users,
            retention=own.retention,
            behind_first=None if own is ranked[0] else mean_of(gaps, DIFFERENCE),
            tokens_held=own.score.tokens_held,
            cost=sum(costs) if len(costs) == len(parts) else None,
        )
