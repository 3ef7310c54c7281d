"""Describes a chat's clauses for the models that say what each is worth."""

import re
import zlib
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, hstack

from permem_gen.core.embeddings import Embedder
from permem_gen.core.words import words
from permem_gen.scoring.gates.recurrence.reading import ChatReading, reading_of
from permem_gen.scoring.linear import Floats
from permem_gen.scoring.memories.selective.clauses import Clause
from permem_gen.scoring.memories.selective.cues import CUES
from permem_gen.scoring.protocol import Chat

_WORD_COLUMNS = 8192
# How far each kind of column is trusted, beside the embedding.
_CUE_SCALE, _NEIGHBOUR_SCALE, _WORD_SCALE = 0.6, 0.25, 2.0


def clause_features(clauses: list[Clause], embedder: Embedder) -> csr_array:
    """Each one's embedding and cues, the cues of those beside it, and its words and pairs of words.

    Which message it is in is left out: that is a habit of one benchmark, and does not carry over to another.
    """
    vectors = embedder([clause.text for clause in clauses]).astype(np.float64)
    others = vectors.sum(axis=0) - vectors
    on_topic = (vectors * others).sum(axis=1) / np.maximum(np.linalg.norm(others, axis=1), 1e-6)
    questions = {clause.sentence for clause in clauses if "?" in clause.text}
    cues = np.array([[bool(cue.search(clause.text)) for cue in CUES] for clause in clauses], dtype=np.float64)
    shape = [
        [clause.sentence in questions, np.log1p(len(words(clause.text))), 3 * closeness]
        for clause, closeness in zip(clauses, on_topic, strict=True)
    ]
    padded = _NEIGHBOUR_SCALE * np.pad(cues, [(1, 1), (0, 0)])
    dense = np.hstack([vectors, _CUE_SCALE * cues, _CUE_SCALE * np.array(shape), padded[:-2], padded[2:]])
    return hstack([csr_array(dense), _word_features(clauses)], format="csr")


def read_clauses(chat: Chat, clauses: list[Clause], embedder: Embedder) -> ChatReading:
    """The chat as a whole, from the embeddings that its clauses need anyway."""
    vectors = embedder([clause.text for clause in clauses] or [""]).astype(np.float64)
    opening = [2.0 if clause.message == 0 else 1.0 for clause in clauses] or [1.0]
    return reading_of(chat, _unit(vectors.mean(axis=0)), _unit(np.average(vectors, axis=0, weights=opening)))


def _unit(vector: Floats) -> Floats:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


def _word_features(clauses: list[Clause]) -> csr_array:
    """Hashed, so that weights hold no word of the chats that they were fitted on."""
    columns: list[int] = []
    values: list[float] = []
    ends = [0]
    for clause in clauses:
        own = words(re.sub(r"\d+", "0", clause.text))
        grams = {*own, *map(" ".join, pairwise(["^", *own]))}
        hashed = sorted({zlib.crc32(gram.encode()) % _WORD_COLUMNS for gram in grams})
        columns += hashed
        values += [_WORD_SCALE / len(grams) ** 0.5 for _ in hashed]
        ends.append(len(columns))
    return csr_array((values, columns, ends), shape=(len(clauses), _WORD_COLUMNS), dtype=np.float64)
