"""MemBuilder and Memory-R1 with a trained policy that points."""

from functools import cache
from pathlib import Path

from permem_gen.scoring.memories.prompted import Decider
from permem_gen.scoring.protocol import Tools
from permem_gen.training.language import LanguageModel
from permem_gen.training.models import TrainedModel, trained
from permem_gen.training.pointing.pointer import ServedPointer
from permem_gen.training.pointing.systems import SentenceMemBuilder, SentenceMemoryR1


class PointingMemBuilder(SentenceMemBuilder):
    model_roles = ()
    disabled = ("entries in its own words", "edits of the core", "the core in every answer's context")

    def __init__(self, tools: Tools) -> None:
        super().__init__(_decider(tools))


class PointingMemoryR1(SentenceMemoryR1):
    model_roles = ()
    disabled = ("entries in its own words", "the answer agent")

    def __init__(self, tools: Tools) -> None:
        super().__init__(_decider(tools))


def _decider(tools: Tools) -> Decider:
    return Decider(_served(trained(Path(tools.argument))).in_place_of(tools.client), tools.embedder)


@cache
def _served(model: TrainedModel) -> ServedPointer:
    language = LanguageModel.trained(model.settings.base, model.folder)
    return ServedPointer(model.name, language, model.prompts(), model.settings.pointing.layers)
