"""Gathers users' scores into means, intervals and paired differences. It keeps a few numbers for each user."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any, TypeVar, get_args

import numpy as np

from permem_gen.benchmark.schema import FactType, Session, Shift
from permem_gen.core.statistics import DIFFERENCE, Estimate, Figures, estimate, mean_of
from permem_gen.scoring.results import (
    Cell,
    Difference,
    GateScore,
    Probe,
    RetentionScore,
    Tally,
    TokenCurve,
    UserFailure,
    UserRetention,
)
from permem_gen.scoring.user_scores import Scored

K = TypeVar("K")

_PARTS = ("all", "before_shift", "after_shift", "demoted_domain")
_CONTROLS = ("own", "shuffled", "empty", "full_history", "bm25")
# The order of a user's counts: rightly stored, wrongly stored, missed, rightly skipped, unlabelled stored and skipped.
_OUTCOMES = [(True, True), (False, True), (True, False), (False, False), (None, True), (None, False)]


class Summary:
    def __init__(self, hindsight: dict[str, bool]) -> None:
        """`hindsight` has every gate of the job."""
        self._hindsight = {"universal": False} | hindsight
        self._counts: dict[tuple[str, str], dict[str, list[int]]] = defaultdict(dict)
        self._retention: dict[Cell, dict[str, UserRetention]] = defaultdict(dict)
        self._probes: dict[Cell, list[dict[str, float]]] = defaultdict(list)
        self.failures: list[UserFailure] = []
        self.users = 0

    def add(self, scored: Scored) -> None:
        user = scored.user
        self.users += 1
        self.failures += scored.failures
        for gate, decisions in ({"universal": [True] * len(user.sessions)} | scored.decisions).items():
            for session, store in zip(user.sessions, decisions, strict=True):
                for part in _parts(session, user.shifts):
                    counts = self._counts[gate, part].setdefault(user.id, [0] * len(_OUTCOMES))
                    counts[_OUTCOMES.index((session.memory_required, store))] += 1
        probes: dict[Cell, list[Probe]] = defaultdict(list)
        for row in scored.rows:
            if isinstance(row, UserRetention):
                self._retention[row.cell][user.id] = row
            elif isinstance(row, Probe):
                probes[row.cell].append(row)
        for cell, rows in probes.items():
            verdicts = {control: [getattr(row, control) for row in rows] for control in _CONTROLS}
            self._probes[cell].append({control: fmean(own) for control, own in verdicts.items() if None not in own})

    def gates(self) -> list[GateScore]:
        """Sessions are pooled over users, as in the paper."""
        shifted = ("universal", "after_shift") in self._counts
        scores = []
        for part in _PARTS if shifted else _PARTS[:1]:
            for gate, hindsight in self._hindsight.items():
                if counts := list(self._counts.get((gate, part), {}).values()):
                    total = np.sum(counts, axis=0)
                    figures: dict[str, Any] = {
                        "sessions": total.sum(),
                        "stored": total[[0, 1, 4]].sum() / total.sum(),
                        "f1": estimate(counts, _f1),
                        "fnr": estimate(counts, lambda n: n[2] / (n[0] + n[2])),
                        "fpr": estimate(counts, lambda n: n[1] / (n[1] + n[3])),
                    }
                    scores.append(GateScore(gate=gate, hindsight=hindsight, part=part, users=len(counts), **figures))
        return scores

    def retention(self) -> list[RetentionScore]:
        scores = []
        for cell, rows in self._retention.items():
            rates, probes = self._rates(cell), self._probes[cell]
            whole = [control for control in _CONTROLS if all(control in user for user in probes)]
            scores.append(
                RetentionScore(
                    **dict(cell),
                    hindsight=self._hindsight[cell.gate],
                    users=len(rates) or len(self._probes[cell]),
                    retention=mean_of(list(rates.values())),
                    total=_total(list(rows.values())),
                    probe_accuracy=_means(probes, whole),
                    by_type=_means([row.retention_by_type for row in rows.values()], get_args(FactType)),
                    tokens_held=_plain_mean([row.tokens_held for row in rows.values()]),
                    entries_held=_plain_mean([row.entries_held for row in rows.values()]),
                )
            )
        return scores

    def curves(self) -> Iterator[TokenCurve]:
        sweeps: dict[tuple[str, str, int | None], dict[int, dict[str, float]]] = defaultdict(dict)
        for cell in self._retention:
            if cell.token_budget:
                sweeps[cell.memory, cell.gate, cell.budget][cell.token_budget] = self._rates(cell)
        for (memory, gate, budget), rates in sweeps.items():
            tokens = sorted(rates)
            users = [user for user in rates[tokens[0]] if all(user in own for own in rates.values())]
            if len(tokens) > 1:
                axis = np.log(np.divide(tokens, tokens[0])) / np.log(tokens[-1] / tokens[0])
                if area := mean_of([float(np.trapezoid([rates[n][user] for n in tokens], axis)) for user in users]):
                    yield TokenCurve(
                        memory=memory, gate=gate, budget=budget, token_budgets=tokens, users=len(users), area=area
                    )

    def differences(self) -> Iterator[Difference]:
        for second, first in combinations(self._hindsight, 2):
            ours, theirs = self._counts.get((first, "all"), {}), self._counts.get((second, "all"), {})
            paired = [ours[user] + theirs[user] for user in ours if user in theirs]
            if gap := estimate(paired, lambda n: _f1(n) - _f1(n[len(_OUTCOMES) :]), DIFFERENCE):
                yield Difference(measure="f1", first=first, second=second, users=len(paired), difference=gap)
        for base, cell in combinations(self._retention, 2):
            if (cell.budget, cell.token_budget) == (base.budget, base.token_budget):
                rates, base_rates = self._rates(cell), self._rates(base)
                gaps = [rates[user] - base_rates[user] for user in rates if user in base_rates]
                if gap := mean_of(gaps, DIFFERENCE):
                    yield Difference(
                        measure="retention",
                        first=f"{cell.memory} + {cell.gate}",
                        second=f"{base.memory} + {base.gate}",
                        budget=cell.budget,
                        token_budget=cell.token_budget,
                        users=len(gaps),
                        difference=gap,
                    )

    def _rates(self, cell: Cell) -> dict[str, float]:
        return {user: row.retention for user, row in self._retention[cell].items() if row.retention is not None}


def _means(by_user: Sequence[Mapping[K, float]], names: Iterable[K]) -> dict[K, Estimate]:
    return {name: mean for name in names if (mean := mean_of([user[name] for user in by_user if name in user]))}


def _plain_mean(values: list[float | None]) -> float | None:
    return fmean(known) if (known := [value for value in values if value is not None]) else None


def _parts(session: Session, shifts: list[Shift]) -> tuple[str, ...]:
    if not (past := [shift for shift in shifts if shift.first_session <= session.session_id]):
        return "all", "before_shift"
    demoted = session.domain == past[-1].demoted_domain
    return ("all", "after_shift", "demoted_domain") if demoted else ("all", "after_shift")


def _f1(counts: Figures) -> Figures:
    """Undefined where no session is worth storing."""
    hits, false_alarms, misses = counts[:3]
    return np.where(hits + misses > 0, 2 * hits / (2 * hits + false_alarms + misses), np.nan)


def _total(rows: list[UserRetention]) -> Tally:
    counts = {
        name: sum(getattr(row, name) for row in rows) for name, f in Tally.model_fields.items() if f.annotation is int
    }
    required = sum((Counter(row.required_by_type) for row in rows), Counter())
    lost = {kind: sum((Counter(row.lost.get(kind, {})) for row in rows), Counter()) for kind in required}
    return Tally.model_validate(counts | {"required_by_type": required, "lost": lost})
