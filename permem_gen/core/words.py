"""Compares texts by their words."""

import re
import unicodedata
from collections.abc import Set
from typing import TypeVar

T = TypeVar("T")

_SAME_WORDING = 0.8


def words(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def jaccard(first: Set[T], second: Set[T]) -> float:
    return len(first & second) / len(first | second) if first or second else 1.0


def says_the_same(first: str, second: str) -> bool:
    """Whether two sentences differ only in case, punctuation, order, or a word that is not a number."""
    ours, theirs = set(words(first)), set(words(second))
    return jaccard(ours, theirs) >= _SAME_WORDING and not any(map(str.isdigit, "".join(ours ^ theirs)))
