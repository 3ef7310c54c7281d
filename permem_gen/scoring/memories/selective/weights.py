"""The fitted numbers of the selective memory, and what they are applied to."""

from pathlib import Path

import numpy as np

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.core.decoding import typed_path
from permem_gen.core.records import Record
from permem_gen.scoring.fitted import FittedWeights, read_weights
from permem_gen.scoring.gates.recurrence.threads import Threads
from permem_gen.scoring.linear import Floats, Linear, probability
from permem_gen.scoring.protocol import Chat

SHIPPED = Path(__file__).parent

_TELLING_WORDS = 8
_LINKED = (1.0, 2.5)  # the likeness, in standard deviations, from which two chats may be one project, and surely are


class ProjectModel(Record):
    in_project: Linear
    """Whether a chat is a step in a project."""
    still_open: Linear
    """If so, whether that project is still going."""

    def chances(self, features: Floats) -> Floats:
        """That each chat belongs to a project that is still going."""
        return probability(self.in_project(features)) * probability(self.still_open(features))


class SelectiveModel(Record):
    lasting: Linear
    """Whether a clause states something that stays true of the user."""
    ongoing: Linear
    """Whether it states where a project stands, if its chat is a step in one."""
    manner: Linear
    with_history: ProjectModel
    without_history: ProjectModel
    remembered_chats: int
    opening_weight: float


def features_alone(scores: Floats) -> Floats:
    """Of each remembered chat, oldest first: its age in chats, which always comes first, and its own score."""
    age = np.arange(len(scores))[::-1]
    return np.column_stack([age, np.log1p(age), scores])


def features_with_history(scores: Floats, threads: Threads) -> Floats:
    """Also how it relates to the others, and whether and when the user came back to it."""
    age = np.arange(len(scores))[::-1]
    linked = np.clip((threads.likeness - _LINKED[0]) / (_LINKED[1] - _LINKED[0]), 0, 1)
    later, earlier = np.triu(linked, 1), np.tril(linked, -1)
    lately = [((later + np.eye(len(age))) * np.exp(-age / chats)).max(axis=1) for chats in (4, 12)]
    returns = [np.log1p(later.sum(axis=1)), np.log1p(earlier.sum(axis=1)), later.max(axis=1), earlier.max(axis=1)]
    awaited = threads.recurrence * np.exp(-age / 4)  # a new chat has had no time to be followed up
    return np.column_stack([age, np.log1p(age), threads.features(scores), *lately, *returns, awaited])


def fingerprints_of(chat: Chat) -> list[str]:
    """Of its messages, so that a fitted user is known again when they are written a turn at a time."""
    return [text_fingerprint(message) for message in chat.user_messages if len(message.split()) >= _TELLING_WORDS]


def load_weights(folder: str, embedder: str | None) -> FittedWeights[SelectiveModel]:
    """From a folder that `train selective` wrote, or the shipped ones if `folder` is empty."""
    return read_weights(SelectiveModel, "selective", typed_path(folder) if folder else SHIPPED, embedder)
