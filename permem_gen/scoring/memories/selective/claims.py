"""Takes a clause apart, for the rules that compare two of them."""

import calendar
import re
from dataclasses import dataclass
from functools import lru_cache

from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.numbers import with_digits
from permem_gen.scoring.memories.selective.cues import CHANGE, RELATIVE, essential_in

_DATE_WORDS = frozenset(name.lower() for name in [*calendar.month_name[1:], *calendar.day_name])
# What a person has only one of at a time.
_SINGLE = [
    re.compile(pattern)
    for pattern in (
        r"\b(?:[Ii]|[Ww]e)(?:['’]ve| have)? (?:now |just |recently )?(?:live in|(?:moved|relocated) to) [A-Z]",
        r"\b[Ii] (?:now )?work (?:at|for) [A-Z]",
        r"\b[Ii] (?:now )?work as ",
        r"\b[Mm]y name is ",
        r"\b[Ii](?: now)? drive an? ",
    )
]
_ENDING = re.compile(r"\b(?:no longer|any ?more|stopped|gave up|quit|outgrown)\b", re.I)
_DENIAL = re.compile(r"\b(?:not|never|\w+n['’]t)\b", re.I)
_BESIDE_THE_POINT = re.compile(
    r"[?\"“]|\b(?:if|suppose|imagine|wish|might|translate|when i was|years ago|other|another|also)\b", re.I
)
_STEM_LETTERS = 5


@dataclass(frozen=True)
class Claim:
    terms: frozenset[str]
    """Its stems, less function words, values, and words of change or denial."""
    values: frozenset[str]
    people: frozenset[str]
    singles: frozenset[int]
    essential: str
    denies: bool
    ends_something: bool
    changes_something: bool
    can_replace: bool
    """It cannot if it asks, supposes, quotes, reminisces, or speaks of a further thing."""


@lru_cache(maxsize=4096)
def claim_of(text: str) -> Claim:
    plain = CHANGE.sub(" ", _DENIAL.sub(" ", _ENDING.sub(" ", re.sub(r"(?<=\d),(?=\d{3})", "", text.lower()))))
    tokens = set(with_digits(re.findall(r"[0-9]+(?:\.[0-9]+)?|[^\W\d_]+", plain)))
    values = frozenset(word for word in tokens if word[0].isdigit() or word in _DATE_WORDS)
    return Claim(
        terms=frozenset(word.removesuffix("s")[:_STEM_LETTERS] for word in tokens - FUNCTION_WORDS - values),
        values=values,
        people=frozenset(RELATIVE.findall(text.lower())),
        singles=frozenset(number for number, single in enumerate(_SINGLE) if single.search(text)),
        essential=essential_in(text),
        denies=bool(_DENIAL.search(text)),
        ends_something=bool(_ENDING.search(text)),
        changes_something=bool(CHANGE.search(text)),
        can_replace=not _BESIDE_THE_POINT.search(text),
    )
