"""The verdict, in steps that each cost more than the last: likeness of meaning, words and values, then entailment."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from permem_gen.core.embeddings import DEFAULT_EMBEDDER, embedder
from permem_gen.core.files import read_record
from permem_gen.core.language import sentences
from permem_gen.core.records import Record
from permem_gen.scoring.judges.local.entailment import entailment_features
from permem_gen.scoring.judges.local.folds import JudgeWeights
from permem_gen.scoring.judges.local.matching import Match
from permem_gen.scoring.judges.local.quotation import stands_by_quotation
from permem_gen.scoring.linear import Floats, Linear

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

# Together these lose a few kept facts in 100, and spare the entailment model nearly all other entries.
_LEAST_COSINE = 0.25
_LEAST_COVERAGE = 0.2
_LEAST_OF_BOTH = 0.7
_LEAST_ODDS_BY_WORDS = -2.0
_WORDS_OF_A_NOTE = 15
_ONE_AT_A_TIME = threading.Lock()  # each already uses every core


class JudgeModel(Record):
    by_words: Linear
    with_entailment: Linear


class LocalJudge:
    """It compares texts with the default embedder, which it was fitted with, whatever the job's is."""

    english_only = True
    entries_shown = None
    version = "version 2"
    measured_error = "which on written pairs misses 5% to 12% of kept facts and accepts 7% of absent ones"

    def keeps(self, fact: str, entries: Sequence[str]) -> list[bool]:
        model = shipped_weights().model_for(fact)
        with _ONE_AT_A_TIME:
            return [keeps(model, fact, entry) for entry in entries]


@cache
def shipped_weights() -> JudgeWeights[JudgeModel]:
    return read_record(WEIGHTS_FILE, JudgeWeights[JudgeModel])


def keeps(model: JudgeModel, fact: str, entry: str) -> bool:
    cosine = max((_sentence_vectors(entry) @ _fact_vector(fact)).tolist())
    if cosine < _LEAST_COSINE:
        return False
    if (quoted := stands_by_quotation(fact, entry)) is not None:
        return quoted
    match = Match(fact, entry)
    is_note = len(entry.split()) <= _WORDS_OF_A_NOTE  # which can keep a fact in quite other words
    if (cosine + match.coverage < _LEAST_OF_BOTH and not is_note) or (words := word_features(match)) is None:
        return False
    if model.by_words(words) <= _LEAST_ODDS_BY_WORDS:
        return False
    return bool(model.with_entailment(all_features(fact, match, words)) > 0)


def word_features(match: Match) -> Floats | None:
    """None for an entry that has next to none of the fact."""
    if match.coverage < _LEAST_COVERAGE:
        return None
    return np.append(match.features(), [match.denied, match.about_someone_else])


def all_features(fact: str, match: Match, words: Floats) -> Floats:
    return np.append(words, entailment_features(match.window.text, fact))


@lru_cache(maxsize=20_000)
def _sentence_vectors(entry: str) -> NDArray[np.float32]:
    return embedder(DEFAULT_EMBEDDER)(sentences(entry) or [entry])


@lru_cache(maxsize=16)
def _fact_vector(fact: str) -> NDArray[np.float32]:
    vector: NDArray[np.float32] = embedder(DEFAULT_EMBEDDER)([fact])[0]
    return vector
