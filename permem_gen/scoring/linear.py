"""Linear models, and the folds that keep a fitted gate or judge off the users it was fitted on."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.core.files import FORMAT_VERSION, write_text
from permem_gen.core.records import Record

T = TypeVar("T")
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_MOST_FOLDS = 8
_NEWTON_STEPS = 50
_DECIMALS = 4


class Linear(Record):
    weights: list[float]
    bias: float

    def __call__(self, features: Floats) -> Floats:
        scores: Floats = features @ np.array(self.weights) + self.bias
        return scores


def fit_logistic(features: Floats, labels: Flags, penalty: float, importance: Floats | None = None) -> Linear:
    """Ridge-penalised, on columns scaled to unit variance. The weights it returns apply to the unscaled columns."""
    centre, spread = features.mean(axis=0), features.std(axis=0)
    spread[spread < 1e-9] = 1.0
    design = np.column_stack([(features - centre) / spread, np.ones(len(features))])
    importance = np.ones(len(labels)) if importance is None else importance
    ridge = np.array([penalty] * features.shape[1] + [1e-3])  # a little on the bias, in case there is only one class
    solution = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        predicted = probability(design @ solution)
        gradient = design.T @ (importance * (predicted - labels)) + ridge * solution
        curvature = (design.T * (importance * predicted * (1 - predicted))) @ design + np.diag(ridge)
        step = np.linalg.solve(curvature, gradient)
        solution -= step
        if np.abs(step).max() < 1e-7:
            break
    weights = solution[:-1] / spread
    return _rounded(weights, solution[-1] - weights @ centre)


def fit_ridge(features: Floats, targets: Floats, penalty: float) -> Linear:
    """Least squares on the columns as they are, so that the scale of a column sets how far it is trusted."""
    centre = features.mean(axis=0)
    design = features - centre
    weights = np.linalg.solve(design.T @ design + penalty * np.eye(len(centre)), design.T @ targets)
    return _rounded(weights, targets.mean() - weights @ centre)


def _rounded(weights: Floats, bias: float) -> Linear:
    return Linear(weights=weights.round(_DECIMALS).tolist(), bias=round(float(bias), _DECIMALS))


def probability(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def folds_of(users: Sequence[T]) -> list[list[T]]:
    """The users that each fold leaves out: one apiece, until there are more users than folds."""
    count = min(len(users), _MOST_FOLDS)
    return [list(users[start::count]) for start in range(count)]


def fingerprints(texts: Iterable[str]) -> str:
    """Several fingerprints in one string, which keeps a weights file short."""
    return " ".join(sorted(set(map(text_fingerprint, texts))))


def write_weights(path: Path, weights: Record) -> None:
    """On one line, since most of it is numbers. `read_record` reads it back."""
    row = {"format_version": FORMAT_VERSION, **weights.model_dump(mode="json")}
    write_text(path, json.dumps(row, separators=(",", ":")) + "\n")
