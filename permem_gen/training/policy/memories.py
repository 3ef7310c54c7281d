"""MemBuilder and Memory-R1 with a trained policy in the place of the job's model."""

from functools import cache
from pathlib import Path

import torch

from permem_gen.scoring.memories.membuilder import MemBuilder
from permem_gen.scoring.memories.memory_r1 import MemoryR1
from permem_gen.scoring.memories.prompted import Decider
from permem_gen.scoring.protocol import Tools
from permem_gen.training.language import LanguageModel
from permem_gen.training.models import TrainedModel, trained
from permem_gen.training.serving import ServedPolicy


class TrainedMemBuilder(MemBuilder):
    model_roles = ()
    disabled = ("the core in every answer's context",)

    def __init__(self, tools: Tools) -> None:
        super().__init__(_writer(tools))


class TrainedMemoryR1(MemoryR1):
    model_roles = ()
    disabled = ("the answer agent",)

    def __init__(self, tools: Tools) -> None:
        super().__init__(_writer(tools))


def _writer(tools: Tools) -> Decider:
    model = trained(Path(tools.argument))
    return Decider(_served(model).in_place_of(tools.client), tools.embedder, model.settings.lora.entries_shown)


@cache
def _served(model: TrainedModel) -> ServedPolicy:
    language = LanguageModel.trained(model.settings.base, model.folder)
    if language.model.dtype == torch.float32:  # at a lower precision, merging would round small updates away
        language.model = language.model.merge_and_unload()
    return ServedPolicy(model.name, language, model.prompts(), model.settings.lora.most_entry_chars)
