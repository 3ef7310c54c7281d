"""Rules for what a user takes back: a newer value, and a request to forget."""

import re
from dataclasses import dataclass
from functools import lru_cache

from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.numbers import with_digits
from permem_gen.scoring.memories.selective.cues import CHANGE, RELATIVE, essential_in

_FORGET = re.compile(
    r"(?:^\W*|[,;:–—(-] *|\b(?:please|also|and|oh|so|now|just|thing|separately|here|kindly|you(?: would| could| to)?) )"
    r"(?P<verb>forget|erase|delete|remove|scrub|disregard|unlearn|(?:don.?t|do not) (?:remember|keep|store|save)"
    r"|stop (?:remembering|storing))\b(?P<what>[^.!?)]*)",
    re.I,
)
_TURN_OF_PHRASE = re.compile(r"\b(?:don.?t|not|never|won.?t|can.?t|i|we|they|i.?ll|i.?d) (?:\w+ )?forget\b", re.I)
_MEMORY = re.compile(r"\b(?:(?:i|we)(?:.ve)? (?:\w+ ){0,2}(?:told|said|mentioned|shared)|memory|you know)\b", re.I)
_ABOUT_THE_USER = re.compile(
    r"^\W*(?:(?:(?:about|all|everything|anything|that|the fact|where|what|how) )*(?:i|im|my|we|our)\b"
    r"|(?:that|this)\W*(?:please)?\W*$)",
    re.I,
)
_NOT_THE_SUBJECT = re.compile(
    r"\b(?:once|ever|just|told|said|mentioned|shared|earlier|before|regard\w*|please|memory|know|everything|anything"
    r"|views?|opinion|status|fact|okay|thanks?)\b",
    re.I,
)
_END_OF_REQUEST = re.compile(r"\b(?:please|okay|ok|so yeah|because|anyway)\b|[;–—]", re.I)
_DATES = """
january february march april may june july august september october november december
monday tuesday wednesday thursday friday saturday sunday
"""
_DATE_WORDS = frozenset(_DATES.split())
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
_NO_LONGER = re.compile(r"\b(?:no longer|any ?more|stopped|gave up|quit|outgrown)\b", re.I)
_UNREAL = re.compile(r"\?|\b(?:if|suppose|supposing|imagine|wish|might|translate)\b", re.I)
_STEM_LETTERS = 5
_SAID_AGAIN, _SAME_THING, _SAME_IF_CHANGED = 0.8, 0.7, 0.55  # cosines
_SHARED, _SHARED_IF_CHANGED = 0.8, 0.6  # of the shorter clause's words
_FORGOTTEN_FROM, _NEARLY_AS_CLOSE = 0.4, 0.75


def to_forget(sentence: str) -> str | None:
    """What the sentence asks to have forgotten. It is empty for "forget that", and None if it asks no such thing."""
    for asked in _FORGET.finditer(sentence):
        of_memory = re.search("forget|remember|unlearn", asked["verb"], re.I) and _ABOUT_THE_USER.search(asked["what"])
        figure_of_speech = _TURN_OF_PHRASE.search(sentence[: asked.end("verb")][-30:])
        if (of_memory or _MEMORY.search(asked["what"])) and not figure_of_speech:
            what = " ".join(_NOT_THE_SUBJECT.sub("", _END_OF_REQUEST.split(asked["what"])[0]).split())
            return (
                re.sub(r"^(?:(?:what|that|I|you|about|of|all) )*", "", what, flags=re.I) if _claim(what).terms else ""
            )
    return None


def meant(what: str, texts: list[str], cosines: list[float]) -> list[bool]:
    """Which texts a request to forget means. In doubt it means more, since a wrong guess can be told again."""
    wanted = _claim(what).terms
    shares = [len(wanted & _claim(text).terms) / len(wanted) for text in texts]
    scores = [cosine + share / 2 for cosine, share in zip(cosines, shares, strict=True)]
    least = max(_FORGOTTEN_FROM, _NEARLY_AS_CLOSE * max(scores, default=0))
    each = zip(scores, shares, cosines, strict=True)
    return [score >= least or share == 1 or cosine >= _FORGOTTEN_FROM for score, share, cosine in each]


def replaces(new_text: str, old_text: str, cosine: float) -> bool:
    """Whether the new clause gives another value for the same thing, ends it, or says it again. In doubt, no."""
    new, old = _claim(new_text), _claim(old_text)
    if new.is_unreal or new.people != old.people:
        return False
    if new.singles & old.singles:
        return not new.terms < old.terms
    if not (shared := len(new.terms & old.terms)):
        return False
    has_all = old.terms <= new.terms and old.values <= new.values
    if new.ends_something and not old.ends_something:
        return has_all or (bool(old.essential) and _claim(old.essential).terms <= new.terms)
    if old.essential:
        return has_all and new.terms == old.terms
    if has_all:
        return cosine >= _SAID_AGAIN
    share = shared / min(len(new.terms), len(old.terms))
    if _kinds(old.values - new.values) & _kinds(new.values - old.values):
        plainly = cosine >= _SAME_THING and share >= _SHARED
        return plainly or (new.changes_something and cosine >= _SAME_IF_CHANGED and share >= _SHARED_IF_CHANGED)
    but_for_a_word = shared >= max(2, len(old.terms) - 1)
    return new.changes_something and cosine >= _SAME_THING and but_for_a_word and not old.values


def essence(text: str) -> object:
    """The same for two mentions of one essential fact about one person."""
    claim = _claim(text)
    return _claim(claim.essential).terms, claim.people, claim.ends_something


@dataclass(frozen=True)
class _Claim:
    terms: frozenset[str]
    values: frozenset[str]
    people: frozenset[str]
    singles: frozenset[int]
    essential: str
    is_unreal: bool
    ends_something: bool
    changes_something: bool


@lru_cache(maxsize=4096)
def _claim(text: str) -> _Claim:
    tokens = set(_tokens(CHANGE.sub(" ", text)))
    values = frozenset(word for word in tokens if word[0].isdigit() or word in _DATE_WORDS)
    return _Claim(
        terms=frozenset(word.removesuffix("s")[:_STEM_LETTERS] for word in tokens - FUNCTION_WORDS - values),
        values=values,
        people=frozenset(RELATIVE.findall(text.lower())),
        singles=frozenset(number for number, single in enumerate(_SINGLE) if single.search(text)),
        essential=essential_in(text),
        is_unreal=bool(_UNREAL.search(text)),
        ends_something=bool(_NO_LONGER.search(text)),
        changes_something=bool(CHANGE.search(text)),
    )


def _tokens(text: str) -> list[str]:
    return with_digits(re.findall(r"[0-9]+(?:\.[0-9]+)?|[^\W\d_]+", re.sub(r"(?<=\d),(?=\d{3})", "", text.lower())))


def _kinds(values: frozenset[str]) -> set[str]:
    return {"number" if value[0].isdigit() else "date" for value in values}
