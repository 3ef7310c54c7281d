"""Compares texts by their words."""

import re
import unicodedata
from collections.abc import Set
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_SAME_WORDING = 0.8


def words(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


@lru_cache(maxsize=4096)
def word_set(text: str) -> frozenset[str]:
    """For texts that are compared many times."""
    return frozenset(words(text))


def jaccard(first: Set[T], second: Set[T]) -> float:
    return len(first & second) / len(first | second) if first or second else 1.0


def says_the_same(first: str, second: str) -> bool:
    """Whether two sentences differ only in case, punctuation, order, or a word that is not a number."""
    ours, theirs = word_set(first), word_set(second)
    return jaccard(ours, theirs) >= _SAME_WORDING and not any(map(str.isdigit, "".join(ours ^ theirs)))
