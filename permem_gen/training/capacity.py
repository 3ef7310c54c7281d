"""The budget that a method trains for, in entries, in tokens or in both."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple, TypeVar

from permem_gen.core.tokens import count_tokens

T = TypeVar("T")

_tokens = lru_cache(maxsize=65_536)(count_tokens)


class Capacity(NamedTuple):
    entries: int | None
    tokens: int | None = None

    def filled_by(self, texts: Iterable[str]) -> float:
        """The share that they take of whichever limit is nearer. It is above 1 if they do not fit."""
        texts = list(texts)
        by_entries = len(texts) / self.entries if self.entries else 0.0
        return max(by_entries, sum(map(_tokens, texts)) / self.tokens if self.tokens else 0.0)

    def newest(self, items: Iterable[T], text_of: Callable[[T], str] = str) -> list[T]:
        """What is left of them, given oldest first, once the oldest have gone to make the rest fit."""
        kept = list(items)[-self.entries :] if self.entries else list(items)
        if self.tokens:
            excess = sum(_tokens(text_of(item)) for item in kept) - self.tokens
            while excess > 0:
                excess -= _tokens(text_of(kept.pop(0)))
        return kept

    def __str__(self) -> str:
        limits = [f"{limit:,} {unit}" for unit, limit in self._asdict().items() if limit]
        return " and ".join(limits) or "none"
