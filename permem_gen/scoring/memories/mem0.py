"""The real mem0ai library, with its model calls sent through our gateway and its clock set to the session's date."""

import asyncio
import datetime
import re
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import PermemError
from permem_gen.core.tokens import count_tokens
from permem_gen.llm.backend import Message
from permem_gen.llm.forms import json_schema
from permem_gen.llm.replies import read_form
from permem_gen.llm.waiting import CountedThreads
from permem_gen.scoring.memories.mem0_library import load_library, open_memory
from permem_gen.scoring.protocol import Chat, Entry, Tools

T = TypeVar("T")

_CHUNK_TOKENS = 6000
_USER = {"user_id": "user"}
_DATES = re.compile(r"(## Observation Date\n)[\d-]+(\s+## Current Date\n)[\d-]+(?=\s+# Output:\Z)")


class _Extracted(BaseModel):
    text: str
    attributed_to: Literal["user", "assistant"] = "user"


class _Extraction(BaseModel):
    """The fields of its reply that the library reads."""

    memory: list[_Extracted]


class Mem0:
    model_roles = ("memory",)
    wraps_library = "mem0ai"
    least_context = 16_000
    disabled = ("keyword (BM25) search", "entity linking")

    @classmethod
    def check_argument(cls, argument: str, embedder: Embedder) -> None:
        load_library()

    def __init__(self, tools: Tools) -> None:
        self._client, self._embedder = tools.client, tools.embedder
        self._loop = asyncio.get_running_loop()
        self._thread = CountedThreads(1)  # it blocks on each model call, and would starve a shared pool
        self._date = datetime.date.min
        self._ranks: dict[str, int] = {}  # the library lists entries in the order of their random ids
        self._call: Future[_Extraction] | None = None

    async def write(self, chat: Chat) -> None:
        self._date = chat.date
        for messages in _chunks(chat):
            await self._in_thread(partial(self._add, messages))

    async def entries(self) -> list[Entry]:
        held = await self._in_thread(lambda: self._memory.get_all(filters=_USER, top_k=len(self._ranks) + 1))
        return sorted(_entries(held), key=lambda entry: self._ranks[entry.id])

    async def delete(self, ids: list[str]) -> None:
        await self._in_thread(lambda: [self._memory.delete(held) for held in ids if self._memory.get(held)])

    async def search(self, query: str, k: int) -> list[Entry]:
        return _entries(await self._in_thread(lambda: self._memory.search(query, filters=_USER, top_k=k)))

    async def close(self) -> None:
        if self._call:
            self._call.cancel()
        try:
            await self._in_thread(lambda: self._memory.close())
        finally:
            self._thread.shutdown(wait=False)

    @cached_property
    def _memory(self) -> Any:
        return open_memory(self._answer, self._embedder)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._thread, work)

    def _add(self, messages: list[dict[str, str]]) -> None:
        try:
            added = self._memory.add(messages, **_USER, metadata={"created_at": f"{self._date}T00:00:00+00:00"})
        except Exception as error:
            if isinstance(error.__cause__, PermemError):
                raise error.__cause__ from None  # the library wraps whatever its model raises
            raise
        for entry in _entries(added):
            self._ranks[entry.id] = len(self._ranks)

    def _answer(self, messages: list[Message]) -> str:
        """The reply is validated here, since the library takes a malformed one for 'nothing to remember'."""
        call = self._client.send(
            _dated(messages, self._date), partial(read_form, _Extraction), json_schema(_Extraction)
        )
        self._call = asyncio.run_coroutine_threadsafe(call, self._loop)
        self._thread.waiting_on_a_call = True
        self._call.add_done_callback(lambda _: setattr(self._thread, "waiting_on_a_call", False))
        extracted = [memory for memory in self._call.result().memory if memory.text.strip()]
        return _Extraction(memory=extracted).model_dump_json()


def _entries(reply: dict[str, Any]) -> list[Entry]:
    return [Entry(row["id"], row["memory"]) for row in reply["results"]]


def _dated(messages: list[Message], date: datetime.date) -> list[Message]:
    """The library writes today's date into its prompt, and has no setting for another."""
    content, found = _DATES.subn(rf"\g<1>{date}\g<2>{date}", messages[-1]["content"])
    if not found:
        raise PermemError("This version of mem0ai has a prompt whose dates cannot be set. Install mem0ai 2.2.")
    return [*messages[:-1], {"role": "user", "content": content}]


def _chunks(chat: Chat) -> Iterator[list[dict[str, str]]]:
    """Whole exchanges, as many as fit."""
    messages: list[dict[str, str]] = []
    room = _CHUNK_TOKENS
    for exchange in chat.exchanges():
        size = count_tokens(exchange.transcript)
        if messages and size > room:
            yield messages
            messages, room = [], _CHUNK_TOKENS
        messages += [{"role": turn.role, "content": turn.content} for turn in exchange.turns]
        room -= size
    if messages:
        yield messages
