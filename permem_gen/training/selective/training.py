"""Fits what a clause is worth, and how likely a chat's project is to be still going."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from permem_gen.benchmark.schema import User
from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.fitted import FILE_NAME, FittedWeights
from permem_gen.scoring.linear import Flags, Floats, fit_logistic, fit_wide_logistic, write_weights
from permem_gen.scoring.memories.selective.clauses import Clause, clauses_of
from permem_gen.scoring.memories.selective.features import read_clauses
from permem_gen.scoring.memories.selective.weights import (
    ProjectModel,
    SelectiveModel,
    features_alone,
    features_with_history,
    fingerprints_of,
)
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
from permem_gen.training.selective.labels import (
    ClauseExamples,
    joined,
    restated_examples,
    spoken_examples,
    written_examples,
)

_CLAUSE_PENALTY = 0.4
_CHATS_THAT_COUNT = 12


@dataclass(frozen=True)
class _UserExamples:
    chats: list[list[Clause]]
    spoken: ClauseExamples
    restated: list[ClauseExamples]
    history: ReadHistory
    in_project: Flags
    """Like `still_open`, it has a row for each remembered chat after each chat."""
    still_open: Flags

    def project_features(self, scores: Floats, *, history: bool) -> Floats:
        return np.concatenate(
            [
                features_with_history(scores[known], threads) if history else features_alone(scores[known])
                for known, threads in self.history.so_far
            ]
        )


def train(context: FoldContext) -> None:
    weights, figures = fitted(context.benchmark, context.users, context.embedder, context.log.doing)
    write_weights(context.folder / FILE_NAME, weights)
    for name, own in figures.items():
        context.log.record(name, own)


def fitted(
    benchmark: str, users: list[User], embedder: Embedder, doing: Callable[[str], None]
) -> tuple[FittedWeights[SelectiveModel], dict[str, dict[str, float]]]:
    """The weights, and how well each part ranks on the users left out."""
    examples = {}
    for number, user in enumerate(users, 1):
        doing(f"reading user {number} of {len(users)}")
        examples[user.id] = _examples(user, embedder)
    doing("fitting")
    weights = cross_fitted(
        benchmark,
        embedder,
        users,
        lambda own: fit_model([examples[user.id] for user in own], embedder),
        lambda user: [mark for chat in chats_of(user) for mark in fingerprints_of(chat)],
    )
    ranked: dict[str, list[tuple[Floats, Flags]]] = {}
    for user_id, own in examples.items():
        for name, pair in _rankings(unseen_model(weights, user_id), own).items():
            ranked.setdefault(name, []).append(pair)
    pooled = {name: [np.concatenate(side) for side in zip(*pairs, strict=True)] for name, pairs in ranked.items()}
    return weights, {
        name: {"auc": float(roc_auc_score(truth, scores))}
        for name, (scores, truth) in pooled.items()
        if 0 < truth.mean() < 1
    }


def _examples(user: User, embedder: Embedder) -> _UserExamples:
    chats = chats_of(user)
    clauses = [clauses_of(chat.user_messages) for chat in chats]
    history = read_history(user, [read_clauses(*pair, embedder) for pair in zip(chats, clauses, strict=True)])
    last_step = {(session.domain, session.project_id): at for at, session in enumerate(user.sessions)}
    ends = np.array([last_step[session.domain, session.project_id] for session in user.sessions])
    in_project = np.array([session.project_id is not None for session in user.sessions])
    return _UserExamples(
        chats=list(filter(None, clauses)),
        spoken=spoken_examples(user, clauses, embedder),
        restated=restated_examples(user, clauses, embedder),
        history=history,
        in_project=np.concatenate([in_project[known] for known, _ in history.so_far]),
        still_open=np.concatenate([ends[known] >= known.stop - 1 for known, _ in history.so_far]),
    )


def fit_model(users: Sequence[_UserExamples], embedder: Embedder) -> SelectiveModel:
    written = written_examples([chat for user in users for chat in user.chats], embedder)
    clauses = joined([*(part for user in users for part in (user.spoken, *user.restated)), *written])
    steps = clauses.in_project if clauses.in_project.any() else ~clauses.in_project
    manner, scores = fit_manner([user.history for user in users])
    return SelectiveModel(
        lasting=fit_wide_logistic(clauses.features, clauses.lasting, _CLAUSE_PENALTY),
        ongoing=fit_wide_logistic(clauses.features[steps], clauses.ongoing[steps], _CLAUSE_PENALTY),
        manner=manner,
        with_history=_fit_projects(users, scores, history=True),
        without_history=_fit_projects(users, scores, history=False),
        remembered_chats=REMEMBERED_CHATS,
        opening_weight=OPENING_WEIGHT,
    )


def _fit_projects(users: Sequence[_UserExamples], scores: list[Floats], *, history: bool) -> ProjectModel:
    features = np.concatenate([u.project_features(own, history=history) for u, own in zip(users, scores, strict=True)])
    in_project = np.concatenate([user.in_project for user in users])
    still_open = np.concatenate([user.still_open for user in users])
    # What counts is telling chats apart while their facts could still be needed.
    importance = np.exp(-features[:, 0] / _CHATS_THAT_COUNT)
    return ProjectModel(
        in_project=fit_logistic(features, in_project, THREAD_PENALTY, importance),
        still_open=fit_logistic(features[in_project], still_open[in_project], THREAD_PENALTY),
    )


def _rankings(model: SelectiveModel, user: _UserExamples) -> dict[str, tuple[Floats, Flags]]:
    spoken, scores, going = user.spoken, model.manner(user.history.manners), user.in_project & user.still_open
    return {
        "lasting facts": (model.lasting(spoken.features), spoken.lasting),
        "project facts": (model.ongoing(spoken.features)[spoken.in_project], spoken.ongoing[spoken.in_project]),
        "open projects": (model.with_history.chances(user.project_features(scores, history=True)), going),
        "no history": (
            model.without_history.chances(user.project_features(scores, history=False)),
            going,
        ),
    }
