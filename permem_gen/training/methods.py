"""The methods that can be trained. To add one, write its package here and give it an entry in `METHODS`.

Functions and classes are named as `module:name`, and imported when used, since most of them need torch.
"""

from collections.abc import Mapping
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from permem_gen.core.errors import missing_extra

_TRAIN_EXTRA = ("torch", "transformers", "peft", "trl", "datasets", "llguidance")


class System(NamedTuple):
    """A class that `evaluate` can name, as NAME or as NAME:DIR."""

    cls: str
    with_model: str = ""
    """The class that takes its place where a model is named."""
    needs_folder: bool = False
    """Its untrained form is the prompted system of the same name."""
    pointing: str = ""
    """The class that takes its place where the trained policy points."""


class Method(NamedTuple):
    trainer: str
    """Takes a `FoldContext`, and saves one model in its folder."""
    memories: Mapping[str, System] = {}
    evictions: Mapping[str, System] = {}
    tables: tuple[str, ...] = ()
    """The settings that only it reads."""
    rewarded_by: tuple[Literal["answerer", "judge"], ...] = ()
    needs_torch: bool = True
    rehearsal: str = ""
    """Makes the trainer's calls for a dry run, where the trainer itself would take too long."""
    is_gate: bool = False
    """It learns from labels, and not from reference memories."""
    makes_own_folds: bool = False
    """It calls no model, has no settings of its own, and saves one file that holds all its folds."""

    @property
    def trains_a_language_model(self) -> bool:
        return "lora" in self.tables


METHODS = {
    "amac": Method(
        "amac.training:train",
        memories={"amac": System("amac.memory:Amac", "amac.memory:AmacWithModel")},
        evictions={"amac": System("amac.memory:LowestScoreFirst", "amac.memory:LowestScoreFirstWithModel")},
        needs_torch=False,
    ),
    "icml": Method(
        "icml.training:train",
        memories={
            "icml": System("icml.memory:Icml"),
            "icml-online": System("icml.memory:OnlineIcml", "icml.memory:OnlineIcmlWithJudge"),
        },
        tables=("icml",),
        rewarded_by=("answerer", "judge"),
    ),
    "rmm": Method(
        "reranker.training:train",
        memories={"rmm": System("reranker.model:RerankedRmm", needs_folder=True)},
        tables=("rmm",),
        rewarded_by=("answerer",),
    ),
    "membuilder": Method(
        "policy.training:train_membuilder",
        memories={
            "membuilder": System(
                "policy.memories:TrainedMemBuilder", needs_folder=True, pointing="pointing.memories:PointingMemBuilder"
            )
        },
        tables=("base", "lora", "pointing"),
        rewarded_by=("answerer", "judge"),
        rehearsal="policy.rehearsal:membuilder",
    ),
    "memory-r1": Method(
        "policy.training:train_memory_r1",
        memories={
            "memory-r1": System(
                "policy.memories:TrainedMemoryR1", needs_folder=True, pointing="pointing.memories:PointingMemoryR1"
            )
        },
        tables=("base", "lora", "pointing"),
        rewarded_by=("answerer",),
        rehearsal="policy.rehearsal:memory_r1",
    ),
    "memfold": Method(
        "memfold.training:train",
        memories={"memfold": System("memfold.memory:MemFold")},
        tables=("base", "lora", "pointing", "memfold"),
        rehearsal="memfold.contexts:rehearse",
    ),
    "recurrence": Method("recurrence:train", needs_torch=False, is_gate=True, makes_own_folds=True),
    "selective": Method("selective.training:train", needs_torch=False, makes_own_folds=True),
}


def require_extra(method: str) -> None:
    if METHODS[method].needs_torch and not all(map(find_spec, _TRAIN_EXTRA)):
        raise missing_extra("train", method)


def imported(target: str) -> Any:
    return resolve_name(f"permem_gen.training.{target}")
