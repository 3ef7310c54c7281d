"""A trained folder: `training.json`, the learning curve, and a model for each way that the users were split."""

from pathlib import Path
from typing import Any

from permem_gen.core.errors import InputError
from permem_gen.core.files import read_record
from permem_gen.core.records import Record
from permem_gen.llm.usage import Usage
from permem_gen.scoring.results import UserFailure

MANIFEST = "training.json"
CURVE = "curve.jsonl"

ONE_FILE = "gate"
"""The name of a model that holds its own folds, and lies at the top of the folder."""

Figures = dict[str, float]


class CurvePoint(Record):
    model: str
    stage: str
    step: int | None
    """None for figures taken on the users that this model leaves out. `stage` then says when."""
    figures: Figures


class Fold(Record):
    model: str
    left_out: list[str]


class Training(Record):
    FORMAT = 2

    permem_gen_version: str
    method: str
    benchmark: str
    data: str
    """A digest of the users, which a resumed job must match."""
    settings: dict[str, Any]
    models: dict[str, dict[str, Any]]
    """The language models that taught or rewarded, by role."""
    prompts: dict[str, str]
    users: dict[str, str]
    """Each one's fingerprints, by which they are known again in any copy of the benchmark."""
    splits: list[Fold]
    saved: list[str] = []
    checksums: dict[str, str] = {}
    """Of each saved model. Format 1 has only `weights`."""
    finished: bool = False
    weights: str = ""
    """A digest of every model's files."""
    stages: dict[str, dict[str, tuple[float, float]]] = {}
    """Each figure's mean over the first and the last fifth of a stage, averaged over the models."""
    left_out: dict[str, Figures] = {}
    failures: list[UserFailure] = []
    notes: list[str] = []
    usage: list[Usage] = []


def model_folder(folder: Path, model: str) -> Path:
    return folder if model == ONE_FILE else folder / "models" / model


def read_training(folder: Path) -> Training:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} has no {MANIFEST}. Give the --out of `permem-gen train`.")
    return read_record(folder / MANIFEST, Training)


def training_of(model: Path) -> Training:
    return read_training(model.parent.parent)
