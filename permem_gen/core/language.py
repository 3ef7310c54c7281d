"""Tells English from other text, for the parts that only know English."""

from permem_gen.core.words import words

_COMMON = frozenset(
    "the and to of is it that for you with on my have this be are what can but not or if at how should s t has "  # noqa: SIM905
    "her his their from by will would about i".split()
)
_LEAST_SHARE = 0.1


def looks_english(text: str) -> bool:
    """English is about a third common words, and other languages next to none. Give it a few sentences."""
    found = words(text)
    return sum(word in _COMMON for word in found) >= _LEAST_SHARE * len(found)
