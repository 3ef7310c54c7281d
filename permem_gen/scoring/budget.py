"""Keeps a memory system within its budget, whatever it does, and records what it held and when."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter
from typing import Literal

from permem_gen.core.tokens import count_tokens
from permem_gen.core.words import words
from permem_gen.scoring.protocol import Chat, HeldEntry

TOKENS_PER_SLOT = 100
_RESTATED = 0.5

_tokens = lru_cache(maxsize=16_384)(count_tokens)
_age = attrgetter("order")


@dataclass(slots=True)
class HeldSpan:
    """A text was held after each session from `start` to just before `end`, counted from 0."""

    text: str
    start: int
    end: int | None = None
    fate: Literal["evicted", "overwritten"] | None = None


class OldestFirst:
    async def order(self, held: list[HeldEntry]) -> list[HeldEntry]:
        return sorted(held, key=_age)


class BudgetEnforcer:
    """With `strict`, long entries take several slots and re-added ones keep their age; the paper has neither rule."""

    def __init__(self, slots: int | None, tokens: int | None, *, strict: bool) -> None:
        self._most_slots, self._most_tokens, self._strict = slots or math.inf, tokens or math.inf, strict
        self._slots = self._tokens = 0
        self.held: dict[Hashable, HeldEntry] = {}
        self.spans: list[HeldSpan] = []
        self.readded = 0
        self.ignored_deletes: set[Hashable] = set()
        self._texts: dict[Hashable, str] = {}
        self._open: dict[Hashable, HeldSpan] = {}
        self._evicted: dict[Hashable, str] = {}
        self._order_of_text: dict[str, int] = {}

    @property
    def over_budget(self) -> bool:
        return self._slots > self._most_slots or self._tokens > self._most_tokens

    @property
    def tokens(self) -> int:
        return self._tokens

    def observe(self, listed: dict[Hashable, str], chat: Chat, now: int) -> None:
        """Take in what the system lists after writing `chat`."""
        for gone in self._texts.keys() - listed.keys():
            self._release(gone, now, "overwritten")
        changed = {entry_id for entry_id, _ in listed.items() - self._texts.items()}
        for entry_id in filter(changed.__contains__, listed):
            text = listed[entry_id]
            if entry_id in self.held:
                old = self._release(entry_id, now, "overwritten")
                self._admit(replace(old, text=text, tokens=_tokens(text), chat=chat), now)
            elif self._evicted.get(entry_id) == text and not _restates(chat, text):
                self.ignored_deletes.add(entry_id)
            else:
                self._admit(HeldEntry(entry_id, text, _tokens(text), self._order(text, chat), chat), now)

    def evict(self, preferred: Iterable[HeldEntry], now: int) -> list[Hashable]:
        """Drop entries in the policy's order until the rest fit. Any that it left out go last, oldest first."""
        dropped = []
        for entry in [*preferred, *sorted(self.held.values(), key=_age)]:
            if not self.over_budget:
                break
            if entry.id in self.held:
                self._evicted[entry.id] = self._release(entry.id, now, "evicted").text
                dropped.append(entry.id)
        return dropped

    def _order(self, text: str, chat: Chat) -> int:
        if self._strict and text in self._order_of_text and not _restates(chat, text):
            self.readded += 1
            return self._order_of_text[text]
        return len(self.spans)

    def _admit(self, entry: HeldEntry, now: int) -> None:
        self.held[entry.id], self._texts[entry.id] = entry, entry.text
        self._order_of_text[entry.text] = entry.order
        self._open[entry.id] = HeldSpan(entry.text, now)
        self.spans.append(self._open[entry.id])
        self._count(entry, 1)

    def _release(self, entry_id: Hashable, now: int, fate: Literal["evicted", "overwritten"]) -> HeldEntry:
        entry, span = self.held.pop(entry_id), self._open.pop(entry_id)
        del self._texts[entry_id]
        span.end, span.fate = now, fate
        self._count(entry, -1)
        return entry

    def _count(self, entry: HeldEntry, sign: int) -> None:
        self._slots += sign * (max(1, math.ceil(entry.tokens / TOKENS_PER_SLOT)) if self._strict else 1)
        self._tokens += sign * entry.tokens


def _restates(chat: Chat, text: str) -> bool:
    """Whether this chat could have given the text: most of its longer words and its numbers are there."""
    every = set(words(text))
    telling = {word for word in every if word != "user" and (len(word) > 3 or word.isdigit())} or every
    return text in chat.transcript or len(telling & _vocabulary(chat)) > _RESTATED * len(telling)


@lru_cache(maxsize=64)
def _vocabulary(chat: Chat) -> set[str]:
    return set(words(chat.transcript))
