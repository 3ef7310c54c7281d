"""A fitted model with its folds, so that no fact is judged by a model that learned from its user."""

from typing import Generic, TypeVar

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.core.records import Record

M = TypeVar("M", bound=Record)


class JudgeFold(Record, Generic[M]):
    left_out: list[str]
    fingerprints: str
    """Of the facts of the users left out."""
    model: M


class JudgeWeights(Record, Generic[M]):
    model: M
    folds: list[JudgeFold[M]]

    def model_for(self, fact: str) -> M:
        """The fold that left this fact's user out, or the whole model for a new fact."""
        mark = text_fingerprint(fact)
        return next((fold.model for fold in self.folds if mark in fold.fingerprints), self.model)
