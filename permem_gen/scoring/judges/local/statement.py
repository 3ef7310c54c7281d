"""Takes a sentence apart: its terms, its values, and which of them it denies."""

import calendar
import re
from dataclasses import dataclass
from functools import lru_cache

from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.numbers import with_digits

_DATES = {
    form.lower(): name.lower()
    for name in [*calendar.day_name, *calendar.month_name[1:]]
    for form in (name, name[:3], name[:4], f"{name}s")
}
_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|[,;:.!?()]")
_CLAUSE_ENDS = {*",;:.!?()", "but", "so", "because", "and", "now"}
_DENIAL = re.compile(r"n't\b|(?<!\bam )(?<!'m )(?<!\bis )\bused to\b|\bgave up\b|\bturned down\b|\bruled out\b", re.I)
_DENIALS = {"not", "no", "never", "cannot", "without", "formerly", "previously", "quit", "stopped", "false"}
_AVERSION = re.compile(r"dislik|hate|avoid|refus|skip|cancel|drop|reject|declin|abandon|exclu|ban(s|ned)?$|free$")
_FILLERS = FUNCTION_WORDS | {"user", "st", "nd", "rd", "th", "longer"}


@dataclass(frozen=True)
class Statement:
    text: str
    terms: tuple[str, ...]
    """Its words, in order, less function words and values."""
    numbers: frozenset[str]
    dates: frozenset[str]
    names: frozenset[str]
    denied: frozenset[str]
    """The terms and values that follow a negation, or a "used to", in their clause."""
    averse: bool
    """Whether it speaks of disliking, avoiding or dropping something."""

    @property
    def negative(self) -> bool:
        return self.averse or bool(self.denied)


@lru_cache(maxsize=50_000)
def parse(text: str) -> Statement:
    plain = re.sub(r"(?<=\d),(?=\d{3})|:00\b", "", text.replace("’", "'"))
    terms, numbers, dates, names, denied = [], set(), set(), set(), set()
    denying, opening = False, True
    for token in with_digits(_TOKEN.findall(_DENIAL.sub(" not ", plain))):
        word = token.lower()
        if word in _CLAUSE_ENDS or word in _DENIALS:
            denying = word in _DENIALS
        elif word not in _FILLERS:
            if word[0].isdigit():
                numbers.add(word)
            elif word in _DATES and (token[0].isupper() or len(word) > 5):
                dates.add(word := _DATES[word])
            else:
                terms.append(word)
                if token[0].isupper() and not opening:
                    names.add(word)
            if denying:
                denied.add(word)
        opening = word in ".!?"
    return Statement(
        text=text,
        terms=tuple(dict.fromkeys(terms)),
        numbers=frozenset(numbers),
        dates=frozenset(dates),
        names=frozenset(names),
        denied=frozenset(denied),
        averse=any(map(_AVERSION.match, terms)),
    )
