"""Fits the recurrence gates to a labelled benchmark, and measures them on the users that each fold leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from permem_gen.benchmark.schema import User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import InputError
from permem_gen.scoring.fitted import FILE_NAME, FittedWeights
from permem_gen.scoring.gates.recurrence.reading import read
from permem_gen.scoring.gates.recurrence.threads import Threads, with_hindsight
from permem_gen.scoring.gates.recurrence.weights import STORED_FROM, GateModel
from permem_gen.scoring.linear import Flags, Floats, fit_logistic, probability, write_weights
from permem_gen.scoring.protocol import chats_of
from permem_gen.training.context import FoldContext
from permem_gen.training.histories import (
    OPENING_WEIGHT,
    REMEMBERED_CHATS,
    THREAD_PENALTY,
    ReadHistory,
    cross_fitted,
    fit_manner,
    read_history,
    unseen_model,
)


@dataclass(frozen=True, eq=False)
class _GateExample:
    history: ReadHistory
    whole: Threads

    def features(self, scores: Floats, *, hindsight: bool) -> Floats:
        if hindsight:
            return self.whole.features(scores)
        return np.array([threads.features(scores[known])[-1] for known, threads in self.history.so_far])


def train(context: FoldContext) -> None:
    labels = {session.memory_required for user in context.users for session in user.sessions} - {None}
    if len(labels) < 2:
        kind = "long-horizon" if True in labels else "transient"
        raise InputError(f"Every labelled session of {context.benchmark} is {kind}. Training needs both kinds.")
    context.log.doing("fitting")
    weights, figures = fitted(context.benchmark, context.users, context.embedder)
    write_weights(context.folder / FILE_NAME, weights)
    for gate, rates in figures.items():
        context.log.record(gate, rates)


def fitted(
    benchmark: str, users: list[User], embedder: Embedder
) -> tuple[FittedWeights[GateModel], dict[str, dict[str, float]]]:
    """The weights, and each gate's figures on the users left out."""
    examples = {}
    for user in users:
        readings = [read(chat, embedder) for chat in chats_of(user)]
        whole = with_hindsight([reading.past for reading in readings], OPENING_WEIGHT)
        examples[user.id] = _GateExample(read_history(user, readings), whole)
    weights = cross_fitted(
        benchmark,
        embedder,
        users,
        lambda own: _fit([examples[user.id] for user in own]),
        lambda user: [past.fingerprint for past in examples[user.id].history.chats],
    )
    chances: dict[str, list[float]] = {"universal": [], "no-history": [], "recurrence": [], "recurrence-hindsight": []}
    for user_id, example in examples.items():
        model, history = unseen_model(weights, user_id), example.history
        scores, labelled = model.manner(history.manners), history.labelled
        chances["universal"] += [1.0] * labelled.sum()
        chances["no-history"] += map(model.chance_alone, history.manners[labelled])
        online, hindsight = (example.features(scores, hindsight=late)[labelled] for late in (False, True))
        chances["recurrence"] += probability(model.online(online)).tolist()
        chances["recurrence-hindsight"] += probability(model.hindsight(hindsight)).tolist()
    required = np.concatenate([own.history.required[own.history.labelled] for own in examples.values()])
    return weights, {gate: _rates(np.array(own) >= STORED_FROM, required) for gate, own in chances.items()}


def _fit(examples: Sequence[_GateExample]) -> GateModel:
    manner, scores = fit_manner([example.history for example in examples])
    labelled = np.concatenate([example.history.labelled for example in examples])
    required = np.concatenate([example.history.required for example in examples])[labelled]
    pairs = list(zip(examples, scores, strict=True))
    online, hindsight, alone = (
        fit_logistic(np.concatenate(rows)[labelled], required, THREAD_PENALTY)
        for rows in (
            [example.features(own, hindsight=False) for example, own in pairs],
            [example.features(own, hindsight=True) for example, own in pairs],
            [own[:, None] for own in scores],
        )
    )
    return GateModel(
        manner=manner,
        online=online,
        hindsight=hindsight,
        alone=alone,
        remembered_chats=REMEMBERED_CHATS,
        opening_weight=OPENING_WEIGHT,
    )


def _rates(stored: Flags, required: Flags) -> dict[str, float]:
    f1 = 2 * (stored & required).sum() / (stored.sum() + required.sum())
    return {"f1": float(f1), "fnr": float(1 - stored[required].mean()), "fpr": float(stored[~required].mean())}
