"""The fitted numbers, and the choice among them that keeps a user from being scored by their own labels."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.files import read_record
from permem_gen.core.records import Record
from permem_gen.scoring.gates.recurrence.reading import ChatFeatures
from permem_gen.scoring.gates.recurrence.threads import Threads
from permem_gen.scoring.linear import Flags, Floats, Linear, probability

FILE_NAME = "weights.json"

_MISS_COST = 1.5  # of a session that was needed and dropped, where one stored for nothing costs 1


class GateModel(Record):
    manner: Linear
    """Scores a chat on its own. The other two weigh that score with the chat's threads."""
    online: Linear
    hindsight: Linear

    def stores(self, readings: Sequence[ChatFeatures], threads: Threads, *, hindsight: bool) -> Flags:
        features = threads.features(self.manner(manners(readings)))
        needed = probability((self.hindsight if hindsight else self.online)(features))
        return needed * _MISS_COST >= 1 - needed


class GateFold(Record):
    left_out: list[str]
    fingerprints: str
    """Of the chats of the users left out."""
    model: GateModel

    @cached_property
    def chats(self) -> frozenset[str]:
        return frozenset(self.fingerprints.split())


class GateWeights(Record):
    benchmark: str
    embedder: str
    model: GateModel
    folds: list[GateFold]

    def model_for(self, readings: Sequence[ChatFeatures]) -> GateModel:
        """The fold that left this user out, or the whole model for a stranger."""
        seen = {reading.fingerprint for reading in readings}
        theirs = [fold for fold in self.folds if seen & fold.chats]
        return max(theirs, key=lambda fold: len(seen & fold.chats)).model if theirs else self.model


def manners(readings: Sequence[ChatFeatures]) -> Floats:
    return np.array([reading.manner for reading in readings])


def load_weights(folder: str, embedder: str) -> GateWeights:
    """From a folder that `train recurrence` wrote, or the shipped ones if `folder` is empty."""
    path = (typed_path(folder) if folder else Path(__file__).parent) / FILE_NAME
    if not path.is_file():
        raise InputError(f"{path} does not exist. `permem-gen train recurrence BENCH --out {folder}` writes it.")
    weights = _read(path.resolve(), path.stat().st_mtime_ns)
    if weights.embedder != embedder:
        raise InputError(
            f"The recurrence weights in {folder or 'the package'} were fitted with the embedder {weights.embedder}, "
            f"not {embedder}. Use that one, or run `permem-gen train recurrence BENCH --embedder {embedder} "
            "--out DIR` and name the gate recurrence:DIR."
        )
    return weights


@lru_cache(maxsize=4)
def _read(path: Path, modified: int) -> GateWeights:
    """Once for all of a job's users, and again if the file is `modified`."""
    return read_record(path, GateWeights)
