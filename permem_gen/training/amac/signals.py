"""A-MAC's five signals, each from 0 to 1, and the weights that join them."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from permem_gen.core.records import Record
from permem_gen.core.words import words
from permem_gen.scoring.linear import Floats, Linear, probability
from permem_gen.training.turns import Candidate

FILE_NAME = "weights.json"

_NO_OPINION = 0.5
_UNCLASSIFIED = 0.5
# In order: the first kind that fits decides.
_TYPE_PRIORS = [
    (0.9, r"i (\w+ )?(prefer|like|love|hate|dislike|enjoy|always|never)|i've (always|never)|can't stand|allergic"),
    (0.9, r"my (name|favou?rite)|i('m| am) an?|i (work|live)"),
    (0.2, r"today|tonight|tomorrow|right now|this (morning|afternoon|evening)|for now"),
    (0.3, r"i('m| am)? feel\w*|i('m| am) (so )?(tired|hungry|busy|bored|stressed|nervous|excited|worried)"),
    (0.5, r"i('ll| will| plan| want| intend)|going to|planning"),
    (0.7, r"\d+|i('ve| have| had| own| was)|my \w+ (is|are|has|was)"),
]
_TYPE_PATTERNS = [(prior, re.compile(rf"\b(?:{pattern})\b")) for prior, pattern in _TYPE_PRIORS]


class Utility(Record):
    """Stands in for the model that A-MAC asks."""

    score: Linear
    calibration: Linear

    def __call__(self, features: Floats) -> Floats:
        return self.calibrated(self.score(features))

    def calibrated(self, scores: Floats) -> Floats:
        return probability(self.calibration(scores[..., None]))


class AmacWeights(Record):
    """The defaults are the published ones."""

    weights: tuple[float, float, float, float, float] = (0.1, 0.1, 0.1, 0.1, 0.6)
    """Of utility, confidence, novelty, recency and the type prior."""
    threshold: float = 0.55
    utility: Utility | None = None

    def own_utility(self, turn: Candidate) -> float:
        return float(self.utility(turn.features)) if self.utility else _NO_OPINION

    def scores(self, signals: Floats) -> Floats:
        scores: Floats = np.round(signals @ np.array(self.weights), 9)  # so that a sum on the threshold reaches it
        return scores


def signals(turn: Candidate, utility: float, others: Sequence[Floats] | Floats, hours: float = 0) -> Floats:
    """`others` are the vectors of the entries that it must be new beside."""
    closest = (np.asarray(others).reshape(-1, len(turn.vector)) @ turn.vector).max(initial=0)
    confidence, prior = _lasting_signals(turn)
    return np.array([utility, confidence, max(0.0, 1 - closest), math.exp(-0.01 * hours), prior])


@lru_cache(maxsize=4096)
def _lasting_signals(turn: Candidate) -> tuple[float, float]:
    return max((rouge_l(turn.text, source) for source in turn.chat.user_messages), default=0.0), type_prior(turn.text)


def type_prior(text: str) -> float:
    plain = text.lower().replace("’", "'")
    return next((prior for prior, pattern in _TYPE_PATTERNS if pattern.search(plain)), _UNCLASSIFIED)


def rouge_l(text: str, source: str) -> float:
    """F1 of the longest common subsequence of words, found with one bit for each of the text's."""
    ours, theirs = words(text), words(source)
    places: dict[str, int] = {}
    for index, word in enumerate(ours):
        places[word] = places.get(word, 0) | 1 << index
    every = unmatched = (1 << len(ours)) - 1
    for word in theirs:
        matches = unmatched & places.get(word, 0)
        unmatched = ((unmatched + matches) | (unmatched - matches)) & every
    return 2 * (len(ours) - unmatched.bit_count()) / max(1, len(ours) + len(theirs))
