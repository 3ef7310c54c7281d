"""How a user's chats relate to one another, measured against what is usual for that user."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from permem_gen.scoring.gates.recurrence.reading import ChatFeatures
from permem_gen.scoring.linear import Floats

REMEMBERED_CHATS = 150
"""An online decision looks back this far, so that its cost does not grow with the history."""

_FADING_DAYS = 365
_CLOSEST_CHATS = 2
_SAME_THREAD = 0.5  # standard deviations above the user's mean likeness
_NEUTRAL_CHATS = 8  # counted into the user's mean, which a few chats say little about


@dataclass(frozen=True)
class Threads:
    """A row for each chat to be decided, and in the matrices a column for each chat that it may draw on."""

    own: Floats
    """Takes a score for each chat to how far this one is above the user's mean."""
    similar: Floats
    """Likewise, for the chats that this one resembles."""
    recurrence: Floats
    """How much it resembles its closest chats, the recent ones counting for more."""

    def features(self, scores: Floats) -> Floats:
        return np.column_stack([self.own @ scores, self.similar @ scores, self.recurrence])


def with_hindsight(readings: Sequence[ChatFeatures]) -> Threads:
    count = len(readings)
    topics = np.array([reading.topic for reading in readings])
    likeness = (_standardised(topics @ topics.T) + _standardised(_shared_terms(readings))) / 2
    days = np.array([reading.day for reading in readings])
    recent = np.maximum(likeness, 0) * np.exp(-np.abs(days[:, None] - days) / _FADING_DAYS)
    closeness = np.maximum(likeness - _SAME_THREAD, 0)
    own = np.eye(count) - 1 / (count + _NEUTRAL_CHATS)
    return Threads(
        own=own,
        similar=closeness / (closeness.sum(axis=1, keepdims=True) + 1) @ own,
        recurrence=np.log1p(np.sort(recent, axis=1)[:, -_CLOSEST_CHATS:].mean(axis=1)),
    )


def as_they_came(readings: Sequence[ChatFeatures]) -> Threads:
    """Each chat as the online gate sees it: the last of those so far."""
    count = len(readings)
    threads = Threads(np.zeros((count, count)), np.zeros((count, count)), np.zeros(count))
    for index in range(count):
        known = slice(max(0, index + 1 - REMEMBERED_CHATS), index + 1)
        so_far = with_hindsight(readings[known])
        threads.own[index, known], threads.similar[index, known] = so_far.own[-1], so_far.similar[-1]
        threads.recurrence[index] = so_far.recurrence[-1]
    return threads


def _shared_terms(readings: Sequence[ChatFeatures]) -> Floats:
    """Cosines over terms, each weighted by how rare it is for this user: a name or a figure counts most."""
    uses = Counter(term for reading in readings for term in reading.terms)
    columns = {term: column for column, term in enumerate(sorted(uses))}
    weights = np.zeros((len(readings), len(columns)))
    for row, reading in zip(weights, readings, strict=True):
        row[[columns[term] for term in reading.terms]] = 1
    weights *= np.log((len(readings) + 1) / weights.sum(axis=0))
    weights /= np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-9)
    return weights @ weights.T


def _standardised(likeness: Floats) -> Floats:
    """Long chats all look more alike than short ones, so only the difference from the user's usual pair counts."""
    others = ~np.eye(len(likeness), dtype=bool)
    pairs = likeness[others]
    if not pairs.size or pairs.std() < 1e-6:
        return np.zeros_like(likeness)
    return np.where(others, (likeness - pairs.mean()) / pairs.std(), 0.0)
