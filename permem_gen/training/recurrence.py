"""Fits the recurrence gates to a labelled benchmark, and measures them on the users that each fold leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from permem_gen.benchmark.schema import User
from permem_gen.benchmark.splits import folds_of, groups_of
from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import InputError
from permem_gen.scoring.gates.recurrence.reading import ChatFeatures, read
from permem_gen.scoring.gates.recurrence.threads import Threads, as_they_came, with_hindsight
from permem_gen.scoring.gates.recurrence.weights import FILE_NAME, GateFold, GateModel, GateWeights, manners
from permem_gen.scoring.linear import Flags, Floats, Linear, fit_logistic, fit_ridge, write_weights
from permem_gen.scoring.protocol import chats_of
from permem_gen.training.context import FoldContext

_MANNER_PENALTIES = (0.5, 2.0, 8.0)
_THREAD_PENALTY = 1.0


@dataclass(frozen=True, eq=False)
class _History:
    user: str
    group: int
    readings: list[ChatFeatures]
    online: Threads
    hindsight: Threads
    labelled: Flags
    required: Flags

    def threads(self, hindsight: bool) -> Threads:
        return self.hindsight if hindsight else self.online


def train(context: FoldContext) -> None:
    labels = {session.memory_required for user in context.users for session in user.sessions} - {None}
    if len(labels) < 2:
        kind = "long-horizon" if True in labels else "transient"
        raise InputError(f"Every labelled session of {context.benchmark} is {kind}. Training needs both kinds.")
    context.log.doing("fitting")
    groups = groups_of(context.users)
    group_of = {user: number for number, group in enumerate(groups) for user in group}
    histories = [_history(user, group_of[user.id], context.embedder) for user in context.users]
    folds = [_fold([h for h in histories if h.user in left_out], histories) for left_out in folds_of(groups)]
    weights = GateWeights(
        benchmark=context.benchmark, embedder=context.embedder.name, model=_fit(histories), folds=folds
    )
    write_weights(context.folder / FILE_NAME, weights)

    unseen_by = {user: fold.model for fold in folds for user in fold.left_out}
    labelled = np.concatenate([history.labelled for history in histories])
    required = np.concatenate([history.required for history in histories])[labelled]
    context.log.record("universal", _rates(np.ones_like(required), required))
    for gate, hindsight in {"recurrence": False, "recurrence-hindsight": True}.items():
        stored = [unseen_by[h.user].stores(h.readings, h.threads(hindsight), hindsight=hindsight) for h in histories]
        context.log.record(gate, _rates(np.concatenate(stored)[labelled], required))


def _history(user: User, group: int, embedder: Embedder) -> _History:
    readings = [read(chat, embedder) for chat in chats_of(user)]
    return _History(
        user=user.id,
        group=group,
        readings=readings,
        online=as_they_came(readings),
        hindsight=with_hindsight(readings),
        labelled=np.array([session.memory_required is not None for session in user.sessions]),
        required=np.array([bool(session.memory_required) for session in user.sessions]),
    )


def _fold(left_out: Sequence[_History], histories: Sequence[_History]) -> GateFold:
    return GateFold(
        left_out=[history.user for history in left_out],
        fingerprints=" ".join(reading.fingerprint for history in left_out for reading in history.readings),
        model=_fit([history for history in histories if history not in left_out]),
    )


def _fit(histories: Sequence[_History]) -> GateModel:
    """The second stage learns from scores of users that the first had not seen, as it will meet them in use."""
    manner = np.concatenate([manners(history.readings) for history in histories])
    labelled = np.concatenate([history.labelled for history in histories])
    required = np.concatenate([history.required for history in histories])
    targets = np.where(required, 1.0, -1.0)
    owners = np.repeat(range(len(histories)), [len(history.readings) for history in histories])
    groups = np.array([history.group for history in histories])[owners]
    if len(set(groups)) == 1:  # a lone user is split by session instead
        groups = np.arange(len(owners))

    def unseen_scores(penalty: float) -> Floats:
        scores = np.zeros(len(groups))
        for fold in folds_of([[group] for group in sorted(set(groups))]):
            left_out = np.isin(groups, fold)
            if (rest := labelled & ~left_out).any():
                scores[left_out] = fit_ridge(manner[rest], targets[rest], penalty)(manner[left_out])
        return scores

    tried = {penalty: unseen_scores(penalty) for penalty in _MANNER_PENALTIES}
    best = min(tried, key=lambda penalty: np.square(tried[penalty] - targets)[labelled].sum())

    def second_stage(hindsight: bool) -> Linear:
        rows = [h.threads(hindsight).features(tried[best][owners == owner]) for owner, h in enumerate(histories)]
        return fit_logistic(np.concatenate(rows)[labelled], required[labelled], _THREAD_PENALTY)

    return GateModel(
        manner=fit_ridge(manner[labelled], targets[labelled], best),
        online=second_stage(hindsight=False),
        hindsight=second_stage(hindsight=True),
    )


def _rates(stored: Flags, required: Flags) -> dict[str, float]:
    f1 = 2 * (stored & required).sum() / (stored.sum() + required.sum())
    return {"f1": float(f1), "fnr": float(1 - stored[required].mean()), "fpr": float(stored[~required].mean())}
