"""The prompted gates in their small form: yes-or-no questions, whose answers are read as probabilities.

Embeddings pick the earlier session to show, and nothing is written, so a small model has nothing to garble.
"""

import asyncio
import json
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from permem_gen.core.errors import InputError
from permem_gen.llm.client import together
from permem_gen.scoring.gates.prompted import DEPARTURES, RECENT_SUMMARIES, opening_words
from permem_gen.scoring.protocol import Chat, Tools

THRESHOLDS = Path(__file__).with_name("thresholds.json")
"""By model and gate, as `fit_thresholds` gives them."""
FITTED_ON = frozenset({"henrique-baptista-a", "zhanna-akhmetova-b"})

_UNFITTED = 0.5
_SHOWN_CHARS = 150
_RELATED = 0.3  # a cosine, which nine in ten true links reach among train users of `reference`


class _LinkAnswer(NamedTuple):
    earlier: int
    chance: float


class SmallGate:
    """It stores a session whose chance reaches the threshold."""

    name: ClassVar[str]
    model_roles = ("gate",)
    english_only = True
    disabled = DEPARTURES

    def __init__(self, tools: Tools, threshold: float | None = None) -> None:
        # All at one place, so that the gates share their calls.
        self._client, self._embedder = replace(tools.client, step="small"), tools.embedder
        if threshold is None:
            fitted = json.loads(THRESHOLDS.read_text(encoding="utf-8"))
            threshold = fitted.get(tools.model, {}).get(self.name, _UNFITTED)
        if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
            raise InputError(f"The threshold of {self.name} must be a number from 0 to 1, and is {threshold!r}.")
        self._threshold = threshold

    async def decide_all(self, chats: list[Chat]) -> list[bool]:
        return [chance >= self._threshold for chance in await self.chances(chats)]

    async def chances(self, chats: list[Chat]) -> list[float]:
        raise NotImplementedError

    async def _lasting(self, chat: Chat) -> float:
        """The chance that it is a step in a long project."""
        return await self._client.chance("small/greedy", opening=opening_words(chat, _SHOWN_CHARS))

    async def _links(self, chats: list[Chat], reach: int) -> list[_LinkAnswer]:
        """From each session to the nearest of so many before it. The model is not asked about one that is far off."""
        vectors = await asyncio.to_thread(self._embedder, list(map(opening_words, chats)))

        async def link(now: int) -> _LinkAnswer:
            first = max(0, now - reach)
            likeness = vectors[first:now] @ vectors[now]
            if not now or likeness.max() < _RELATED:
                return _LinkAnswer(0, 0.0)
            nearest = first + int(likeness.argmax())
            earlier, opening = (opening_words(chats[index], _SHOWN_CHARS) for index in (nearest, now))
            return _LinkAnswer(nearest, await self._client.chance("small/link", earlier=earlier, opening=opening))

        return await together(map(link, range(len(chats))))


class SmallGreedy(SmallGate):
    name = "greedy"
    looks_only_back = True

    async def chances(self, chats: list[Chat]) -> list[float]:
        return await together(map(self._lasting, chats))


class SmallContext(SmallGate):
    name = "context"
    looks_only_back = True

    async def chances(self, chats: list[Chat]) -> list[float]:
        lasting, links = await together(map(self._lasting, chats)), await self._links(chats, RECENT_SUMMARIES)
        return [(alone + link.chance) / 2 for alone, link in zip(lasting, links, strict=True)]


class SmallStructureOnline(SmallGate):
    """Its note is the links, and linked sessions are a project."""

    name = "structure-online"
    looks_only_back = True

    async def chances(self, chats: list[Chat]) -> list[float]:
        return [link.chance for link in await self._links(chats, len(chats))]


class SmallStructure(SmallGate):
    """A link counts for both its ends, so a later session can bring an earlier one into a project."""

    name = "structure"

    async def chances(self, chats: list[Chat]) -> list[float]:
        links = await self._links(chats, len(chats))
        chances = [link.chance for link in links]
        for link in links:
            chances[link.earlier] = max(chances[link.earlier], link.chance)
        return chances


SMALL_GATES = (SmallGreedy, SmallContext, SmallStructure, SmallStructureOnline)
