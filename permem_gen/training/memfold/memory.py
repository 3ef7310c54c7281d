"""MemFold as a soft memory. The notes on a session are dropped once they are folded in."""

from functools import cache, lru_cache
from pathlib import Path

import torch
from torch import Tensor

from permem_gen.core.seeds import seed_of
from permem_gen.scoring.memories.memory_r1 import extract_facts
from permem_gen.scoring.memories.prompted import FormFiller
from permem_gen.scoring.protocol import Chat, Tools
from permem_gen.training.language import LanguageModel, Past
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.models import TrainedModel, policy_prompts, trained
from permem_gen.training.pointing.pointer import ServedPointer
from permem_gen.training.pointing.systems import pointed_at
from permem_gen.training.serving import ServedPolicy, in_turn
from permem_gen.training.settings import TrainSettings

_MEMORIES_KEPT_READ = 3  # the user's own and the two controls


class MemFold:
    def __init__(self, tools: Tools) -> None:
        client, folder = tools.client, tools.argument
        self._model, writer = loaded(trained(Path(folder)) if folder else None)
        self._writer = writer.in_place_of(client)
        self._latents: Tensor | None = None
        self._having_read = lru_cache(_MEMORIES_KEPT_READ)(self._read)  # a tensor is known by its identity

    async def write(self, chat: Chat) -> None:
        self._latents = await folded(self._model, self._writer, self._latents, chat)

    async def vectors(self) -> Tensor | None:
        return self._latents

    async def choose(self, vectors: Tensor | None, question: str, options: list[str]) -> int:
        return await in_turn(self._likeliest, vectors, question, options)

    def _read(self, latents: Tensor | None) -> Past:
        return self._model.having_read(self._model.compressor.soft(latents))

    @torch.no_grad()
    def _likeliest(self, latents: Tensor | None, question: str, options: list[str]) -> int:
        prompt = self._model.asking(question)
        asked = self._model.language.read(prompt[:-1], self._having_read(latents))
        likelihoods = self._model.likelihoods([prompt[-1:]] * len(options), options, asked)
        return likelihoods.index(max(likelihoods))


async def folded(model: FoldingModel, writer: FormFiller, latents: Tensor | None, chat: Chat) -> Tensor | None:
    """The memory after one more session."""
    if model.points:
        notes = [sentence for sentence, _ in await pointed_at(writer, chat)]
    else:
        notes = await extract_facts(writer, chat)
    return await in_turn(_fold, model, latents, notes) if notes else latents


@torch.no_grad()
def _fold(model: FoldingModel, latents: Tensor | None, notes: list[str]) -> Tensor:
    return model.compressor.fold(latents, model.states(notes))


@cache
def loaded(saved: TrainedModel | None) -> tuple[FoldingModel, ServedPolicy]:
    if saved:
        name, settings, prompts = saved.name, saved.settings, saved.prompts()
        model = FoldingModel(LanguageModel.trained(settings.base, saved.folder), prompts, settings)
        model.load_compressor(saved.folder)
    else:
        settings, prompts = TrainSettings(), policy_prompts(TrainSettings())
        name, language = settings.base, LanguageModel.untrained(settings.base, settings.lora.rank, seed_of(0))
        model = FoldingModel(language, prompts, settings)
    if model.points:
        return model, ServedPointer(name, model.language, prompts, settings.pointing.layers)
    return model, ServedPolicy(name, model.language, prompts, settings.lora.most_entry_chars)
