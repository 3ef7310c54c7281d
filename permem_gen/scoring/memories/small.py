"""The prompted memory systems in their small form: two facts written, and then one forced choice at a time.

The model reads only the user's opening words, and embeddings pick the one entry that a new text may bear on.
"""

import asyncio
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from permem_gen.core.language import sentences
from permem_gen.core.tokens import count_tokens
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import narrowed, one_of
from permem_gen.scoring.gates.prompted import DEPARTURES, opening_words
from permem_gen.scoring.memories.membuilder import KINDS
from permem_gen.scoring.memories.prompted import PromptedMemory, lines, one_line
from permem_gen.scoring.protocol import Chat, Entry, Tools

_MOST_FACTS = 2
_SUBJECT = "The user"
_SAME_MATTER = 0.8  # a cosine


class _Change(BaseModel):
    operation: Literal["ADD", "UPDATE", "NOOP"]


async def short_facts(client: Client, chat: Chat) -> list[str]:
    opening = opening_words(chat)
    return await _written(client, "small/facts", _MOST_FACTS, opening=opening) if opening else []


async def _written(client: Client, prompt: str, most_sentences: int, **values: str) -> list[str]:
    # All at one place, so that the systems share their calls.
    shared = replace(client, step="small")
    text = await shared.write(one_line, prompt, values, start=_SUBJECT, max_sentences=most_sentences)
    return lines(sentences(text)[:most_sentences])


class _SmallMemory(PromptedMemory):
    english_only = True

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._model = tools.client

    async def _on_the_same_matter(self, text: str, entries: list[Entry]) -> Entry | None:
        for entry in await self._nearest(text, entries, 1):
            ours, theirs = await asyncio.to_thread(self._embedder, [text, entry.text])
            if ours @ theirs >= _SAME_MATTER:
                return entry
        return None

    async def _merge(self, entry: Entry, text: str) -> None:
        [self._texts[entry.id]] = await _written(self._model, "small/merge", 1, old=entry.text, new=text)

    def _unknown(self, texts: list[str]) -> list[str]:
        return [text for text in texts if text not in self._texts.values()]


class SmallMemoryR1(_SmallMemory):
    disabled = (*DEPARTURES, "DELETE", "reinforcement learning of the manager", "the answer agent")

    async def write(self, chat: Chat) -> None:
        held = await self.entries()
        for fact in self._unknown(await short_facts(self._model, chat)):
            if not (entry := await self._on_the_same_matter(fact, held)):
                self._add(fact)
                continue
            change = await self._model.fill(_Change, "small/operation", old=entry.text, new=fact)
            if change.operation == "ADD":
                self._add(fact)
            elif change.operation == "UPDATE":
                self._texts[entry.id] = fact
                held.remove(entry)  # a second update would undo this one


class SmallRmm(_SmallMemory):
    session_only = True
    disabled = (*DEPARTURES, "retrospective reflection (the reranker)", "raw turns beside the summaries")

    async def write(self, chat: Chat) -> None:
        """A session is one topic, and its facts together are the summary."""
        for summary in self._unknown(lines([" ".join(await short_facts(self._model, chat))])):
            if entry := await self._on_the_same_matter(summary, await self.entries()):
                await self._merge(entry, summary)
            else:
                self._add(summary)


class SmallMemBuilder(_SmallMemory):
    disabled = (*DEPARTURES, "edits of the core", "the trained policy", "the core in every answer's context")

    async def write(self, chat: Chat) -> None:
        facts, form = await short_facts(self._model, chat), narrowed(BaseModel, kind=one_of(KINDS))
        filed = await together(self._model.fill(form, "small/kind", fact=fact) for fact in facts)
        self._add(*self._unknown([f"[{dict(own)['kind']}] {fact}" for own, fact in zip(filed, facts, strict=True)]))


class SmallSummary(_SmallMemory):
    """A small model cannot copy a whole summary, so it rewrites one statement at a time, and only to make room."""

    disabled = (*DEPARTURES, "rewriting the whole summary")

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._most_entries, self._most_tokens = tools.budget, tools.token_budget

    async def write(self, chat: Chat) -> None:
        for fact in self._unknown(await short_facts(self._model, chat)):
            if not self._has_room_for(fact) and (entry := await self._on_the_same_matter(fact, await self.entries())):
                await self._merge(entry, fact)
            else:
                self._add(fact)

    def _has_room_for(self, fact: str) -> bool:
        texts = [*self._texts.values(), fact]
        if self._most_entries and len(texts) > self._most_entries:
            return False
        return not self._most_tokens or sum(map(count_tokens, texts)) <= self._most_tokens
