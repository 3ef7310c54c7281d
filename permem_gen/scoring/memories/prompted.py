"""The entry store that the prompted memory systems share."""

import asyncio
import itertools
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import Field

from permem_gen.core.embeddings import Embedder
from permem_gen.llm.forms import F
from permem_gen.llm.settings import Role
from permem_gen.scoring.protocol import Chat, Entry, Tools


class FormFiller(Protocol):
    async def fill(self, form: type[F], prompt: str, **values: Any) -> F: ...


class Decider(NamedTuple):
    """What makes a system's decisions: the job's model, or else a teacher, a trained policy or a rollout."""

    client: FormFiller
    embedder: Embedder
    entries_shown: int = 20


class PromptedMemory:
    model_roles: tuple[Role, ...] = ("memory",)
    disabled: tuple[str, ...] = ()

    def __init__(self, tools: Tools | Decider, texts: Iterable[str] = ()) -> None:
        writer = tools if isinstance(tools, Decider) else Decider(tools.client, tools.embedder)
        self._client, self._embedder, self._entries_shown = writer
        self._texts: dict[str, str] = {}
        self._ids = map(str, itertools.count(1))
        self._add(*texts)

    async def write(self, chat: Chat) -> None:
        raise NotImplementedError

    async def entries(self) -> list[Entry]:
        return [Entry(*held) for held in self._texts.items()]

    async def delete(self, ids: list[str]) -> None:
        for entry_id in ids:
            self._texts.pop(entry_id, None)

    async def search(self, query: str, k: int) -> list[Entry]:
        return await self._nearest(query, await self.entries(), k)

    async def _nearest(self, query: str, entries: Sequence[Entry], count: int) -> list[Entry]:
        indices = await asyncio.to_thread(self._embedder.nearest, query, [entry.text for entry in entries], count)
        return [entries[index] for index in indices]

    def _add(self, *texts: str) -> None:
        for text in texts:
            self._texts[next(self._ids)] = text


def by_number(entries: Iterable[Entry]) -> dict[int, Entry]:
    """A model sees these numbers and never an id, so that the journal can share calls between gates and budgets."""
    return dict(enumerate(entries, 1))


@cache
def entry_number(shown: int) -> Any:
    """0 is none. The bounds are asked for and not enforced, since the systems have rules for an unknown entry."""
    return Annotated[int, Field(json_schema_extra={"minimum": 0, "maximum": shown})]


def one_line(text: str) -> str:
    return " ".join(text.split())


def lines(texts: Iterable[str]) -> list[str]:
    """Each text on one line, without blanks or repeats."""
    return list(dict.fromkeys(filter(None, map(one_line, texts))))
