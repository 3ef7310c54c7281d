"""The methods that can be trained. Their modules are named, not imported, since most of them need torch."""

import importlib
from importlib.util import find_spec
from typing import Any, NamedTuple

from permem_gen.core.errors import missing_extra
from permem_gen.llm.settings import Role

_TRAIN_EXTRA = ("torch", "transformers", "peft", "trl", "datasets", "safetensors", "llguidance")
_REWARDING: tuple[Role, ...] = ("answerer", "judge")


class Method(NamedTuple):
    trainer: str
    tables: tuple[str, ...]
    """The settings that only it reads."""
    rewarded_by: tuple[Role, ...] = _REWARDING
    needs_torch: bool = True

    @property
    def trains_a_language_model(self) -> bool:
        return "lora" in self.tables


METHODS = {
    "amac": Method("amac.training:train", (), rewarded_by=(), needs_torch=False),
    "icml": Method("icml.training:train", ("icml",)),
    "rmm": Method("reranker.training:train", ("rmm",), rewarded_by=("answerer",)),
    "membuilder": Method("policy.training:train_membuilder", ("base", "lora")),
    "memory-r1": Method("policy.training:train_memory_r1", ("base", "lora"), rewarded_by=("answerer",)),
    "memfold": Method("memfold.training:train", ("base", "lora", "memfold"), rewarded_by=()),
}


def require_extra(method: str) -> None:
    if METHODS[method].needs_torch and not all(map(find_spec, _TRAIN_EXTRA)):
        raise missing_extra("train", method)


def imported(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(importlib.import_module(f"permem_gen.training.{module}"), name)
