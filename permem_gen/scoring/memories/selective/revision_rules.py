"""Rules for what a user takes back: a newer value, and a request to forget."""

import re
from functools import lru_cache

from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.numbers import with_digits
from permem_gen.scoring.memories.selective.cues import CHANGE, RELATIVE, is_essential

_FORGET = re.compile(
    r"(?:^\W*|[,;:–—(-] *|\b(?:please|also|and|oh|so|now|just|thing|separately|here|kindly|you(?: would| could| to)?) )"
    r"(?P<verb>forget|erase|delete|remove|scrub|disregard|unlearn|(?:don.?t|do not) (?:remember|keep|store|save)"
    r"|stop (?:remembering|storing))\b(?P<what>[^.!?)]*)",
    re.I,
)
_TURN_OF_PHRASE = re.compile(r"\b(?:don.?t|not|never|won.?t|can.?t|i|we|they|i.?ll|i.?d) (?:\w+ )?forget\b", re.I)
_MEMORY = re.compile(r"\b(?:(?:i|we)(?:.ve)? (?:\w+ ){0,2}(?:told|said|mentioned|shared)|memory|you know)\b", re.I)
_ABOUT_THE_USER = re.compile(r"\b(?:i|im|my|me|we|our)\b|^\W*(?:that|this)\W*(?:please)?\W*$", re.I)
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
_SUPPOSING = re.compile(r"\b(?:if|suppose|supposing|imagine|wish|might|translate)\b", re.I)
_STEM_LETTERS = 5
_SAID_AGAIN, _SAME_THING, _SAME_IF_CHANGED = 0.8, 0.7, 0.55  # cosines
_FORGOTTEN_FROM, _NEARLY_AS_CLOSE = 0.42, 0.75


def to_forget(sentence: str) -> str | None:
    """What the sentence asks to have forgotten. It is empty for "forget that", and None if it asks no such thing."""
    for asked in _FORGET.finditer(sentence):
        of_memory = re.search("forget|remember|unlearn", asked["verb"], re.I) and _ABOUT_THE_USER.search(asked["what"])
        figure_of_speech = _TURN_OF_PHRASE.search(sentence[: asked.end("verb")][-30:])
        if (of_memory or _MEMORY.search(asked["what"])) and not figure_of_speech:
            what = " ".join(_NOT_THE_SUBJECT.sub("", _END_OF_REQUEST.split(asked["what"])[0]).split())
            return re.sub(r"^(?:(?:what|that|I|you|about|of|all) )*", "", what, flags=re.I) if _terms(what) else ""
    return None


def meant(what: str, texts: list[str], cosines: list[float]) -> list[bool]:
    """Which texts a request to forget means. In doubt it means more, since a wrong guess can be told again."""
    wanted = _terms(what)
    shares = [len(wanted & _terms(text)) / len(wanted) for text in texts]
    scores = [cosine + share / 2 for cosine, share in zip(cosines, shares, strict=True)]
    least = max(_FORGOTTEN_FROM, _NEARLY_AS_CLOSE * max(scores, default=0))
    return [score >= least or share == 1 for score, share in zip(scores, shares, strict=True)]


def replaces(new: str, old: str, cosine: float) -> bool:
    """Whether `new` gives another value for the same thing, ends it, or says it again. In doubt it does not."""
    if "?" in new or _SUPPOSING.search(new) or _people(new) != _people(old):
        return False
    if any(single.search(new) and single.search(old) for single in _SINGLE):
        return not _terms(new) < _terms(old)
    ours, theirs = _terms(new), _terms(old)
    if not ours & theirs:
        return False
    has_all = theirs <= ours and _values(old) <= _values(new)
    if _NO_LONGER.search(new) and not _NO_LONGER.search(old):
        return has_all
    if is_essential(old):
        return has_all and ours == theirs
    if has_all:
        return cosine >= _SAID_AGAIN
    shared, changed = len(ours & theirs) / min(len(ours), len(theirs)), bool(CHANGE.search(new))
    if _kinds(_values(old) - _values(new)) & _kinds(_values(new) - _values(old)):
        return (cosine >= _SAME_THING and shared >= 0.8) or (changed and cosine >= _SAME_IF_CHANGED and shared >= 0.5)
    return changed and cosine >= _SAME_THING and not _values(old) and len(ours & theirs) >= max(2, len(theirs) - 1)


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    own = set(_tokens(text)) - FUNCTION_WORDS - _values(text)
    return frozenset(word.removesuffix("s")[:_STEM_LETTERS] for word in own)


@lru_cache(maxsize=4096)
def _values(text: str) -> frozenset[str]:
    return frozenset(word for word in _tokens(text) if word[0].isdigit() or word in _DATE_WORDS)


def _tokens(text: str) -> list[str]:
    return with_digits(re.findall(r"[0-9]+(?:\.[0-9]+)?|[^\W\d_]+", re.sub(r"(?<=\d),(?=\d{3})", "", text.lower())))


def _kinds(values: frozenset[str]) -> set[str]:
    return {"number" if value[0].isdigit() else "date" for value in values}


def _people(text: str) -> set[str]:
    return set(RELATIVE.findall(text.lower()))
