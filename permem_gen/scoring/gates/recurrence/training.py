"""Fits the recurrence gates to a labelled benchmark, and measures them on the users that each fold leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import InputError
from permem_gen.scoring.gates.recurrence.reading import Reading, read
from permem_gen.scoring.gates.recurrence.threads import Threads, as_they_came, with_hindsight
from permem_gen.scoring.gates.recurrence.weights import Fold, Model, Weights, manners
from permem_gen.scoring.linear import Flags, Floats, Linear, fit_logistic, fit_ridge, folds_of
from permem_gen.scoring.protocol import chats_of

_MANNER_PENALTIES = (0.5, 2.0, 8.0)
_THREAD_PENALTY = 1.0


class Rates(NamedTuple):
    f1: float
    fnr: float
    fpr: float


class Trained(NamedTuple):
    weights: Weights
    rates: dict[str, Rates]
    """By gate, over all labelled sessions, each decided by the fold that left its user out."""


@dataclass(frozen=True, eq=False)
class _History:
    user: str
    readings: list[Reading]
    online: Threads
    hindsight: Threads
    labelled: Flags
    required: Flags

    def threads(self, hindsight: bool) -> Threads:
        return self.hindsight if hindsight else self.online


def train(benchmark: Benchmark, embedder: Embedder) -> Trained:
    _require_labels(benchmark)
    histories = [_history(user, embedder) for user in benchmark if _labels(user)]
    folds = [_fold(left_out, histories) for left_out in folds_of(histories)]
    weights = Weights(benchmark=benchmark.name, embedder=embedder.name, model=_fit(histories), folds=folds)
    unseen_by = {user: fold.model for fold in folds for user in fold.left_out}
    labelled = np.concatenate([history.labelled for history in histories])
    required = np.concatenate([history.required for history in histories])[labelled]
    rates = {"universal": _rates(np.ones_like(required), required)}
    for gate, hindsight in {"recurrence": False, "recurrence-hindsight": True}.items():
        stored = [unseen_by[h.user].stores(h.readings, h.threads(hindsight), hindsight=hindsight) for h in histories]
        rates[gate] = _rates(np.concatenate(stored)[labelled], required)
    return Trained(weights, rates)


def _require_labels(benchmark: Benchmark) -> None:
    by_user = [labels for labels in map(_labels, benchmark) if labels]
    if not by_user:
        raise InputError(f"{benchmark.name} has no labels to learn from. Its sessions need `memory_required`.")
    if len(set().union(*by_user)) < 2:
        kind = "long-horizon" if True in by_user[0] else "transient"
        raise InputError(f"Every labelled session of {benchmark.name} is {kind}. Training needs both kinds.")
    if len(by_user) < 2:
        raise InputError(
            f"{benchmark.name} has one labelled user. Training needs two or more, since a gate is measured only on "
            "users that it was not fitted on."
        )


def _labels(user: User) -> set[bool]:
    return {session.memory_required for session in user.sessions if session.memory_required is not None}


def _history(user: User, embedder: Embedder) -> _History:
    readings = [read(chat, embedder) for chat in chats_of(user)]
    return _History(
        user=user.id,
        readings=readings,
        online=as_they_came(readings),
        hindsight=with_hindsight(readings),
        labelled=np.array([session.memory_required is not None for session in user.sessions]),
        required=np.array([bool(session.memory_required) for session in user.sessions]),
    )


def _fold(left_out: Sequence[_History], histories: Sequence[_History]) -> Fold:
    return Fold(
        left_out=[history.user for history in left_out],
        fingerprints=" ".join(reading.fingerprint for history in left_out for reading in history.readings),
        model=_fit([history for history in histories if history not in left_out]),
    )


def _fit(histories: Sequence[_History]) -> Model:
    """The second stage learns from scores of users that the first had not seen, as it will meet them in use."""
    manner = np.concatenate([manners(history.readings) for history in histories])
    labelled = np.concatenate([history.labelled for history in histories])
    required = np.concatenate([history.required for history in histories])
    targets = np.where(required, 1.0, -1.0)
    owners = np.repeat(range(len(histories)), [len(history.readings) for history in histories])
    groups = owners if len(histories) > 1 else np.arange(len(owners))  # a lone user is split by session instead

    def unseen_scores(penalty: float) -> Floats:
        scores = np.zeros(len(groups))
        for fold in folds_of(sorted(set(groups))):
            left_out = np.isin(groups, fold)
            if (rest := labelled & ~left_out).any():
                scores[left_out] = fit_ridge(manner[rest], targets[rest], penalty)(manner[left_out])
        return scores

    tried = {penalty: unseen_scores(penalty) for penalty in _MANNER_PENALTIES}
    best = min(tried, key=lambda penalty: np.square(tried[penalty] - targets)[labelled].sum())

    def second_stage(hindsight: bool) -> Linear:
        rows = [h.threads(hindsight).features(tried[best][owners == owner]) for owner, h in enumerate(histories)]
        return fit_logistic(np.concatenate(rows)[labelled], required[labelled], _THREAD_PENALTY)

    return Model(
        manner=fit_ridge(manner[labelled], targets[labelled], best),
        online=second_stage(hindsight=False),
        hindsight=second_stage(hindsight=True),
    )


def _rates(stored: Flags, required: Flags) -> Rates:
    f1 = 2 * (stored & required).sum() / (stored.sum() + required.sum())
    return Rates(float(f1), fnr=float(1 - stored[required].mean()), fpr=float(stored[~required].mean()))
