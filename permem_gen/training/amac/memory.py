"""A-MAC as a memory system, and its score as an eviction policy for any."""

import asyncio
from collections.abc import ItemsView
from functools import lru_cache
from itertools import count
from pathlib import Path

import numpy as np

from permem_gen.core.files import read_record
from permem_gen.llm.client import together
from permem_gen.scoring.protocol import Chat, HeldEntry, Tools
from permem_gen.training import ratings
from permem_gen.training.amac.signals import FILE_NAME, AmacWeights, signals
from permem_gen.training.models import trained
from permem_gen.training.turns import Candidate, CandidateMaker


class _Scoring:
    english_only = True

    def __init__(self, tools: Tools, sentences: bool = False) -> None:
        """`sentences` is for the untrained form. A trained one takes the candidates that it learned on."""
        self._client, folder = tools.client, tools.argument
        by_sentence = trained(Path(folder)).settings.by_sentence if folder else sentences
        self._candidates = CandidateMaker(tools.embedder, by_sentence)
        self._weights = read_record(Path(folder, FILE_NAME), AmacWeights) if folder else AmacWeights()

    async def _utility(self, turn: Candidate) -> float:
        return self._weights.own_utility(turn)


class _Asking(_Scoring):
    model_roles = ("memory",)

    async def _utility(self, turn: Candidate) -> float:
        return await ratings.worth(turn, self._client)


class Amac(_Scoring):
    disabled = ("updates of entries",)

    def __init__(self, tools: Tools, sentences: bool = False) -> None:
        super().__init__(tools, sentences)
        self._held: dict[str, Candidate] = {}
        self._ids = map(str, count())

    async def write(self, chat: Chat) -> None:
        turns = [turn for turn in await asyncio.to_thread(self._candidates.of_chat, chat) if turn.text]
        for turn, utility in zip(turns, await together(map(self._utility, turns)), strict=True):
            others = [other.vector for other in self._held.values()]
            if self._weights.scores(signals(turn, utility, others)) >= self._weights.threshold:
                self._held[next(self._ids)] = turn

    async def entries(self) -> ItemsView[str, str]:
        return {entry_id: turn.text for entry_id, turn in self._held.items()}.items()

    async def delete(self, ids: list[str]) -> None:
        for entry_id in ids:
            del self._held[entry_id]


class LowestScoreFirst(_Scoring):
    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._candidate = lru_cache(maxsize=4096)(self._candidates.of_text)

    async def order(self, held: list[HeldEntry]) -> list[HeldEntry]:
        held = sorted(held, key=lambda entry: entry.order)
        turns = await asyncio.to_thread(lambda: [self._candidate(entry.text, entry.chat) for entry in held])
        vectors, today = np.array([turn.vector for turn in turns]), max(entry.chat.date for entry in held)
        # Only newer entries make one redundant, or two copies of a fact would both go.
        rows = [
            signals(turn, utility, vectors[age + 1 :], hours=24 * (today - turn.chat.date).days)
            for age, (turn, utility) in enumerate(zip(turns, await together(map(self._utility, turns)), strict=True))
        ]
        return [held[index] for index in self._weights.scores(np.array(rows)).argsort(kind="stable")]


class AmacWithModel(_Asking, Amac):
    pass


class LowestScoreFirstWithModel(_Asking, LowestScoreFirst):
    pass
