"""Runs a small entailment model, DeBERTa-v3, in numpy. It is published only as torch weights, and torch is 5 GB."""

from functools import cache, lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from scipy.special import ndtr, softmax
from tokenizers import Tokenizer

from permem_gen.core.embeddings import fetch, loading

MODEL = "cross-encoder/nli-deberta-v3-small"

Array = NDArray[np.float32]
_LAYERS, _HEADS, _HEAD_SIZE = 6, 12, 64
_NO_DISTANCE = 256  # the row, among the relative positions
_MOST_TOKENS = 128  # further apart, the model would group distances into buckets
_WORDS = "deberta.embeddings.word_embeddings.weight"


@lru_cache(maxsize=5_000)
def entailment_features(premise: str, hypothesis: str) -> Array:
    """The model's three logits, its last state at the first token, and the mean of the states before the last."""
    return _model().read(premise, hypothesis)


class _Deberta:
    def __init__(self) -> None:
        with loading(MODEL, "model.safetensors"):
            self._tokenizer = Tokenizer.from_file(fetch(MODEL, "tokenizer.json"))
            self._file = cast(Any, safe_open(fetch(MODEL, "model.safetensors"), "numpy"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        self._weights: dict[str, Array] = {n: self._file.get_tensor(n) for n in self._file.keys() if n != _WORDS}  # noqa: SIM118
        positions = self._norm(self._weights["deberta.encoder.rel_embeddings.weight"], "deberta.encoder.LayerNorm")
        self._positions = [
            (self._heads(positions, n, "query"), self._heads(positions, n, "key")) for n in range(_LAYERS)
        ]

    def read(self, premise: str, hypothesis: str) -> Array:
        table = self._file.get_slice(_WORDS)  # most of the file, so only the rows needed are read
        words = np.concatenate([table[token : token + 1] for token in self._tokenizer.encode(premise, hypothesis).ids])
        states = self._norm(words, "deberta.embeddings.LayerNorm")
        for layer in range(_LAYERS - 1):
            states = self._layer(states, layer, len(states))
        first = self._layer(states, _LAYERS - 1, 1)[0]
        logits = self._dense(_gelu(self._dense(first, "pooler.dense")), "classifier")
        return np.concatenate([logits, first, states.mean(axis=0)])

    def _layer(self, states: Array, layer: int, wanted: int) -> Array:
        """The new states of the first `wanted` tokens."""
        name, size = f"deberta.encoder.layer.{layer}", len(states)
        query = self._heads(states[:wanted], layer, "query")
        key, value = self._heads(states, layer, "key"), self._heads(states, layer, "value")
        near = slice(_NO_DISTANCE - size, _NO_DISTANCE + size)
        position_query, position_key = (part[:, near].mT for part in self._positions[layer])
        ours, theirs = np.ogrid[:wanted, :size]
        distance = ours - theirs + size
        scores = (
            query @ key.mT + (query @ position_key)[:, ours, distance] + (key @ position_query)[:, theirs, distance]
        )
        attended = (softmax(scores / (3 * _HEAD_SIZE) ** 0.5, axis=-1) @ value).swapaxes(0, 1).reshape(wanted, -1)
        states = states[:wanted] + self._dense(attended, f"{name}.attention.output.dense")
        states = self._norm(states, f"{name}.attention.output.LayerNorm")
        inner = _gelu(self._dense(states, f"{name}.intermediate.dense"))
        return self._norm(states + self._dense(inner, f"{name}.output.dense"), f"{name}.output.LayerNorm")

    def _heads(self, states: Array, layer: int, part: str) -> Array:
        projected = self._dense(states, f"deberta.encoder.layer.{layer}.attention.self.{part}_proj")
        return projected.reshape(-1, _HEADS, _HEAD_SIZE).swapaxes(0, 1)

    def _dense(self, states: Array, name: str) -> Array:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, states: Array, name: str) -> Array:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled: Array = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-7)
        return scaled * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


_model = cache(_Deberta)


def _gelu(values: Array) -> Array:
    activated: Array = values * ndtr(values)
    return activated
