"""The real mem0ai library, with its clock set to the session's date."""

import asyncio
import datetime
import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import PermemError
from permem_gen.core.tokens import count_tokens
from permem_gen.llm.backend import Message
from permem_gen.llm.forms import json_schema
from permem_gen.scoring.gates.prompted import DEPARTURES
from permem_gen.scoring.memories.libraries.clients import openai_client
from permem_gen.scoring.memories.libraries.mem0_library import load_library, open_memory
from permem_gen.scoring.memories.small import short_facts
from permem_gen.scoring.protocol import Chat, Entry, Tools

_CHUNK_TOKENS = 6000
_USER = {"user_id": "user"}
_DATES = re.compile(r"(## Observation Date\n)[\d-]+(\s+## Current Date\n)[\d-]+(?=\s+# Output:\Z)")


class _Extracted(BaseModel):
    text: str
    attributed_to: Literal["user", "assistant"] = "user"


class _Extraction(BaseModel):
    """The fields of its reply that the library reads."""

    memory: list[_Extracted]


class _Library:
    """The library's store, with all but the request to the model."""

    model_roles = ("memory",)
    wraps_library = "mem0ai"
    disabled: tuple[str, ...] = ("keyword (BM25) search", "entity linking")

    @classmethod
    def check_argument(cls, argument: str, embedder: Embedder) -> None:
        load_library()

    def __init__(self, tools: Tools) -> None:
        self._model, self._client = tools.model, openai_client(tools, is_async=False)
        self._memory = open_memory(self._answer, self._embed)
        self._ranks: dict[str, int] = {}  # the library lists entries in the order of their random ids

    def entries(self) -> list[Entry]:
        held = self._memory.get_all(filters=_USER, top_k=len(self._ranks) + 1)
        return sorted(_entries(held), key=lambda entry: self._ranks[entry.id])

    def delete(self, ids: list[str]) -> None:
        for held in ids:
            if self._memory.get(held):
                self._memory.delete(held)

    def search(self, query: str, k: int) -> list[Entry]:
        return _entries(self._memory.search(query, filters=_USER, top_k=k))

    def close(self) -> None:
        self._memory.close()
        self._client.close()

    def _add(self, messages: list[dict[str, str]], date: datetime.date) -> None:
        added = self._memory.add(messages, **_USER, metadata={"created_at": f"{date}T00:00:00+00:00"})
        for entry in _entries(added):
            self._ranks[entry.id] = len(self._ranks)

    def _answer(self, messages: list[Message]) -> str:
        raise NotImplementedError

    def _embed(self, texts: list[str]) -> list[list[float]]:
        return [row.embedding for row in self._client.embeddings.create(model=self._model, input=texts).data]


class Mem0(_Library):
    least_context = 16_000
    _date = datetime.date.min

    def write(self, chat: Chat) -> None:
        self._date = chat.date
        for messages in _chunks(chat):
            self._add(messages, chat.date)

    def _answer(self, messages: list[Message]) -> str:
        """With a schema, since the library takes a malformed reply for 'nothing to remember'."""
        shape = {"name": "reply", "strict": True, "schema": json_schema(_Extraction)}
        reply = self._client.chat.completions.create(
            model=self._model,
            messages=_dated(messages, self._date),
            response_format={"type": "json_schema", "json_schema": shape},
        )
        extracted = _Extraction.model_validate_json(reply.choices[0].message.content).memory
        return _Extraction(memory=[memory for memory in extracted if memory.text.strip()]).model_dump_json()


class SmallMem0(_Library):
    """The library's prompt alone would fill a small model's context, so a short one is asked in its place."""

    english_only = True
    disabled = (*DEPARTURES, "the memories and recent messages in the prompt", *_Library.disabled)

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._writer = tools.client
        self._facts: list[str] = []

    async def write(self, chat: Chat) -> None:
        self._facts = await short_facts(self._writer, chat)
        if self._facts:
            await asyncio.to_thread(self._add, [{"role": "user", "content": " ".join(self._facts)}], chat.date)

    def _answer(self, messages: list[Message]) -> str:
        return _Extraction(memory=[_Extracted(text=fact) for fact in self._facts]).model_dump_json()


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
