"""What needs knowledge of a language: which one a text is in, where its sentences end, and English function words."""

import re

import pycld2
from yasbd import BoundaryDetector

_FUNCTION_WORDS = """
a about all also am an and any are as at be been being but by can could d did do does for from had has have he her here
hers him his how i if in into is it its just ll m me mine more my of on or our out re s she should so some t than that
the their them then there these they this those to up us ve was we were what when where which who whose why will with
would you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

_MOSTLY = 80  # percent, since a chat may quote another language
_ENDLESS_WORD = re.compile(r"\S{500}(?=\S)")  # the splitter's time grows with the square of a word's length
_SPLITTER = BoundaryDetector(lang="en")


def sentences(text: str) -> list[str]:
    """A line break always ends one, as it does in a chat."""
    lines = _ENDLESS_WORD.sub("\\g<0>\n", text).splitlines()
    return [sentence.strip() for line in lines for sentence in _SPLITTER.segment(line) if sentence.strip()]


def language_of(text: str) -> str | None:
    """Its English name, such as "Korean". None if the text is too short to tell."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    reliable, _, ((name, _, percent, _), *_) = pycld2.detect(printable, isPlainText=True)
    # "ChineseT" is traditional Chinese.
    return str(name).removesuffix("T").title() if reliable and percent >= _MOSTLY else None


def language_named(typed: str) -> str | None:
    """What `language_of` calls the language that a user typed, as in "Brazilian Portuguese" or "de"."""
    parts = typed.casefold().replace("mandarin", "chinese").replace("farsi", "persian").split()
    return next((name.title() for name, code in pycld2.LANGUAGES if name.casefold() in parts or [code] == parts), None)


def looks_english(text: str) -> bool:
    return language_of(text) in ("English", None)
