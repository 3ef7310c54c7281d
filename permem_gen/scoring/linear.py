"""Linear models: fitted by scikit-learn, and stored as plain numbers, so that using one needs only numpy."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.core.files import write_text
from permem_gen.core.records import Record

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_CERTAIN = 8.0  # in log-odds
_DECIMALS = 4


class Linear(Record):
    weights: list[float]
    bias: float

    def __call__(self, features: Floats) -> Floats:
        scores: Floats = features @ np.array(self.weights) + self.bias
        return scores


def fit_logistic(
    features: Floats, labels: Flags, penalty: float, importance: Floats | None = None, trust: Floats | float = 1.0
) -> Linear:
    """Ridge-penalised, on columns scaled to a spread of `trust`. Its weights apply to the unscaled columns."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    if labels.all() or not labels.any():
        return _rounded(np.zeros(features.shape[1]), _CERTAIN if labels.all() else -_CERTAIN)
    scaler = StandardScaler().fit(features)
    model = LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-8)
    model.fit(scaler.transform(features) * trust, labels, importance)
    weights = model.coef_[0] * trust / scaler.scale_
    return _rounded(weights, model.intercept_[0] - weights @ scaler.mean_)


def fit_wide_logistic(features: "csr_array", labels: Flags, penalty: float) -> Linear:
    """For thousands of columns, mostly zero. They are not scaled, so a rare word stays a weak witness."""
    from sklearn.linear_model import LogisticRegression

    if labels.all() or not labels.any():
        return _rounded(np.zeros(features.shape[1]), _CERTAIN if labels.all() else -_CERTAIN)
    model = LogisticRegression(C=1 / penalty, tol=1e-5, max_iter=1000).fit(features, labels)
    return _rounded(model.coef_[0], model.intercept_[0])


def fit_ridge(features: Floats, targets: Floats, penalty: float) -> Linear:
    """Least squares on the columns as they are, so that the scale of a column sets how far it is trusted."""
    from sklearn.linear_model import Ridge

    model = Ridge(alpha=penalty).fit(features, targets)
    return _rounded(model.coef_, model.intercept_)


def _rounded(weights: Floats, bias: float) -> Linear:
    return Linear(weights=weights.round(_DECIMALS).tolist(), bias=round(float(bias), _DECIMALS))


def probability(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def fingerprints(texts: Iterable[str]) -> str:
    """Several fingerprints in one string, which keeps a weights file short."""
    return " ".join(sorted(set(map(text_fingerprint, texts))))


def write_weights(path: Path, weights: Record) -> None:
    """On one line, since most of it is numbers. `read_record` reads it back."""
    row = {"format_version": weights.FORMAT, **weights.model_dump(mode="json")}
    write_text(path, json.dumps(row, separators=(",", ":")) + "\n")
