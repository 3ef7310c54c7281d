"""How a user's chats relate to one another, measured against what is usual for that user."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from permem_gen.scoring.gates.recurrence.reading import PastChat
from permem_gen.scoring.linear import Floats

_FADING_DAYS = 365
_RETURN_DAYS = 120
_CLOSEST_CHATS = 2
_SAME_THREAD = 0.5  # standard deviations above the user's mean likeness
_NEUTRAL_CHATS = 8  # counted into the user's mean, which a few chats say little about
_CHATS_TO_WARM_UP = 4


@dataclass(frozen=True)
class Threads:
    """A row for each chat, and in the matrices a column too."""

    own: Floats
    """Takes a score for each chat to how far this one is above the user's mean."""
    similar: Floats
    """Likewise, for the chats that this one resembles."""
    recurrence: Floats
    """How much it resembles its closest chats, the recent ones counting for more."""
    habit: Floats
    """How far the user's other chats on this subject were followed up, beside their chats in general."""
    cold: Floats
    """1 for a first chat, and less as there is more history. Without it, every beginning looks like a one-off."""
    likeness: Floats

    def features(self, scores: Floats) -> Floats:
        """Weights of format 1 have only the first three."""
        first = [self.own @ scores, self.similar @ scores, self.recurrence]
        return np.column_stack([*first, scores, self.habit, self.cold, self.cold * self.recurrence])


def with_hindsight(chats: Sequence[PastChat], opening_weight: float) -> Threads:
    count = len(chats)
    topics = np.array([chat.topic for chat in chats])
    subject = _standardised(topics @ topics.T)
    by_words = _standardised(_shared([chat.terms for chat in chats]))
    by_opening = _standardised(_shared([chat.opening_terms for chat in chats]))
    likeness = (1 - opening_weight) * (subject + by_words) / 2 + opening_weight * by_opening
    days = np.array([chat.day for chat in chats])
    apart = np.abs(days[:, None] - days)
    recent = np.maximum(likeness, 0) * np.exp(-apart / _FADING_DAYS)
    followed_up = np.log1p((np.maximum(likeness, 0) * np.exp(-apart / _RETURN_DAYS)).max(axis=1))
    own = np.eye(count) - 1 / (count + _NEUTRAL_CHATS)
    return Threads(
        own=own,
        similar=_mean_over_close(likeness) @ own,
        recurrence=np.log1p(np.sort(recent, axis=1)[:, -_CLOSEST_CHATS:].mean(axis=1)),
        habit=_mean_over_close(subject) @ (followed_up - followed_up.mean()),
        cold=np.full(count, 1 / (1 + (count - 1) / _CHATS_TO_WARM_UP)),
        likeness=likeness,
    )


def _mean_over_close(likeness: Floats) -> Floats:
    closeness = np.maximum(likeness - _SAME_THREAD, 0)
    weights: Floats = closeness / (closeness.sum(axis=1, keepdims=True) + 1)
    return weights


def _shared(terms: Sequence[list[int]]) -> Floats:
    """Cosines over terms, each weighted by how rare it is for this user: a name or a figure counts most."""
    rows = np.repeat(np.arange(len(terms)), [len(own) for own in terms])
    _, columns, uses = np.unique(np.fromiter(chain(*terms), np.int64), return_inverse=True, return_counts=True)
    weights = np.log((len(terms) + 1) / uses)[columns]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    shared = uses[columns] > 1
    table = np.zeros((len(terms), (uses > 1).sum()))
    table[rows[shared], np.cumsum(uses > 1)[columns[shared]] - 1] = weights[shared]
    return table @ table.T


def _standardised(likeness: Floats) -> Floats:
    """Long chats all look more alike than short ones, so only the difference from the user's usual pair counts."""
    others = ~np.eye(len(likeness), dtype=bool)
    pairs = likeness[others]
    if not pairs.size or pairs.std() < 1e-6:
        return np.zeros_like(likeness)
    return np.where(others, (likeness - pairs.mean()) / pairs.std(), 0.0)
