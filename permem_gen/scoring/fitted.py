"""Fitted weights, and the choice among them that keeps a user from being scored by a model that learned from them."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from permem_gen.core.errors import InputError
from permem_gen.core.files import read_record
from permem_gen.core.records import Record

FILE_NAME = "weights.json"

M = TypeVar("M", bound=Record)


class FittedFold(Record, Generic[M]):
    left_out: list[str]
    fingerprints: str
    """Of what the users left out wrote."""
    model: M


class FittedWeights(Record, Generic[M]):
    FORMAT = 2

    benchmark: str
    embedder: str
    model: M
    folds: list[FittedFold[M]]

    def model_for(self, fingerprints: Iterable[str]) -> M:
        """The fold that left out the user who wrote most of these, or the whole model for a stranger."""
        folds = [self._fold_of[mark] for mark in fingerprints if mark in self._fold_of]
        return self.folds[max(folds, key=folds.count)].model if folds else self.model

    @cached_property
    def _fold_of(self) -> dict[str, int]:
        return {mark: number for number, fold in enumerate(self.folds) for mark in fold.fingerprints.split()}


def read_weights(model: type[M], method: str, folder: Path, embedder: str | None) -> FittedWeights[M]:
    """From a folder that `train METHOD` wrote. They must suit the `embedder`, if one is named."""
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(f"{path} does not exist. `permem-gen train {method} BENCH --out {folder}` writes it.")
    try:
        weights: FittedWeights[M] = _read(model, path.resolve(), path.stat().st_mtime_ns)
    except InputError as error:
        raise InputError(f"{folder} is not a folder of `train {method}`, or else: {error}") from None
    if embedder not in (None, weights.embedder):
        raise InputError(
            f"These {method} weights were fitted with the embedder {weights.embedder}, not {embedder}. Use that one, "
            f"or run `permem-gen train {method} BENCH --embedder {embedder} --out DIR` and name {method}:DIR."
        )
    return weights


@lru_cache(maxsize=4)
def _read(model: Any, path: Path, modified: int) -> Any:
    """Once for all of a job's users, and again if the file is `modified`."""
    return read_record(path, FittedWeights[model])
