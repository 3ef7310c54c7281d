"""MemFold as a soft memory. The notes on a session are dropped once they are folded in."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from permem_gen.core.seeds import seed_of
from permem_gen.llm.prompts import Prompts
from permem_gen.scoring.memories.memory_r1 import extract_facts
from permem_gen.scoring.protocol import Chat, Tools
from permem_gen.training.language import LanguageModel
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.models import POLICY_PROMPTS, TrainedModel, trained
from permem_gen.training.serving import ServedPolicy, in_turn
from permem_gen.training.settings import TrainSettings


class MemFold:
    def __init__(self, tools: Tools) -> None:
        client, folder = tools.client, tools.argument
        self._model, writer = _loaded(trained(Path(folder)) if folder else None)
        self._writer = writer.in_place_of(client)
        self._latents: Tensor | None = None

    async def write(self, chat: Chat) -> None:
        if notes := await extract_facts(self._writer, chat):
            await in_turn(self._fold, notes)

    async def vectors(self) -> Tensor | None:
        return self._latents

    async def choose(self, vectors: Tensor | None, question: str, options: list[str]) -> int:
        return await in_turn(self._likeliest, vectors, question, options)

    @torch.no_grad()
    def _fold(self, notes: list[str]) -> None:
        self._latents = self._model.compressor.fold(self._latents, self._model.states(notes))

    @torch.no_grad()
    def _likeliest(self, latents: Tensor | None, question: str, options: list[str]) -> int:
        prompt = self._model.from_soft(self._model.compressor.soft(latents), question)
        likelihoods = self._model.likelihoods([prompt] * len(options), options)
        return likelihoods.index(max(likelihoods))


@cache
def _loaded(saved: TrainedModel | None) -> tuple[FoldingModel, ServedPolicy]:
    if saved:
        name, settings, prompts = saved.name, saved.settings, saved.prompts()
        model = FoldingModel(LanguageModel.trained(settings.base, saved.folder), prompts, settings)
        model.load_compressor(saved.folder)
    else:
        settings, prompts = TrainSettings(), Prompts(POLICY_PROMPTS, None, {}, small=True)
        name, language = settings.base, LanguageModel.untrained(settings.base, settings.lora.rank, seed_of(0))
        model = FoldingModel(language, prompts, settings)
    return model, ServedPolicy(name, model.language, prompts, settings.lora.most_entry_chars)
