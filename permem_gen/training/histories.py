"""What fitting `recurrence` and `selective` shares: users' chats as they came, the score of a chat alone, and folds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from permem_gen.benchmark.schema import User
from permem_gen.benchmark.splits import folds_of, groups_of
from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.fitted import FittedFold, FittedWeights, M
from permem_gen.scoring.gates.recurrence.reading import ChatReading, PastChat
from permem_gen.scoring.gates.recurrence.threads import Threads, with_hindsight
from permem_gen.scoring.linear import Flags, Floats, Linear, fit_ridge

REMEMBERED_CHATS = 80
OPENING_WEIGHT = 0.35
THREAD_PENALTY = 1.0

_MANNER_PENALTIES = (0.5, 2.0, 8.0)


@dataclass(frozen=True, eq=False)
class ReadHistory:
    user: User
    chats: list[PastChat]
    manners: Floats
    so_far: list[tuple[slice, Threads]]
    """After each chat: the chats that are remembered, and their threads."""
    labelled: Flags
    required: Flags


def read_history(user: User, readings: Sequence[ChatReading]) -> ReadHistory:
    chats = [reading.past for reading in readings]
    windows = [slice(max(0, end - REMEMBERED_CHATS), end) for end in range(1, len(chats) + 1)]
    return ReadHistory(
        user=user,
        chats=chats,
        manners=np.array([reading.manner for reading in readings]),
        so_far=[(known, with_hindsight(chats[known], OPENING_WEIGHT)) for known in windows],
        labelled=np.array([session.memory_required is not None for session in user.sessions]),
        required=np.array([bool(session.memory_required) for session in user.sessions]),
    )


def fit_manner(histories: Sequence[ReadHistory]) -> tuple[Linear, list[Floats]]:
    """Also each user's scores from a model that had not seen them, which is how a second stage will meet scores."""
    manners = np.concatenate([history.manners for history in histories])
    labelled = np.concatenate([history.labelled for history in histories])
    targets = np.where(np.concatenate([history.required for history in histories]), 1.0, -1.0)
    owners = np.repeat([history.user.id for history in histories], [len(history.chats) for history in histories])
    groups = groups_of(history.user for history in histories)
    if len(groups) > 1:
        parts = [np.isin(owners, fold) for fold in folds_of(groups)]
    else:  # a lone group is split by session instead
        places = np.arange(len(owners))
        parts = [np.isin(places, fold) for fold in folds_of([[place] for place in places])]

    def unseen_scores(penalty: float) -> Floats:
        scores = np.zeros(len(owners))
        for left_out in parts:
            if (rest := labelled & ~left_out).any():
                scores[left_out] = fit_ridge(manners[rest], targets[rest], penalty)(manners[left_out])
        return scores

    tried = {penalty: unseen_scores(penalty) for penalty in _MANNER_PENALTIES}
    best = min(tried, key=lambda penalty: np.square(tried[penalty] - targets)[labelled].sum())
    model = fit_ridge(manners[labelled], targets[labelled], best)
    return model, [tried[best][owners == history.user.id] for history in histories]


def cross_fitted(
    benchmark: str,
    embedder: Embedder,
    users: list[User],
    fit: Callable[[list[User]], M],
    fingerprints: Callable[[User], Iterable[str]],
) -> FittedWeights[M]:
    """A model of all the users, and one without each fold of them."""
    whole = fit(users)
    folds: list[FittedFold[M]] = [
        FittedFold(
            left_out=left_out,
            fingerprints=" ".join(mark for user in users if user.id in left_out for mark in fingerprints(user)),
            model=fit([user for user in users if user.id not in left_out]),
        )
        for left_out in folds_of(groups_of(users))
    ]
    return FittedWeights(benchmark=benchmark, embedder=embedder.name, model=whole, folds=folds)


def unseen_model(weights: FittedWeights[M], user: str) -> M:
    return next(fold.model for fold in weights.folds if user in fold.left_out)
