"""Finds the part of an entry that comes closest to a fact, and measures how well the two agree."""

import re
from functools import lru_cache

import numpy as np

from permem_gen.core.embeddings import DEFAULT_EMBEDDER, embedder
from permem_gen.core.language import sentences
from permem_gen.scoring.judges.local.statement import Statement, parse
from permem_gen.scoring.linear import Floats

_UNRELATED_WORDS, _SAME_WORDS = 0.35, 0.8  # cosines
_LONGEST_WINDOW = 3
_SENTENCE_COST = 0.3  # a window takes in one more sentence only if that matches this much of a word
_SUBJECT = re.compile(r"^(?:[Tt]he user|(?!The\b|An?\b)[A-Z]\w+)(?:['’]s)?\s+")
_SOMEONE_ELSE = re.compile(
    r"^(?:my|his|her|their|(?:the )?\w+['’]s) (?:\w+ )?(father|mother|dad|mum|mom|brother|sister|son|daughter|wife"
    r"|husband|partner|friend|neighbou?r|colleague|coworker|boss|cousin|aunt|uncle|niece|nephew|grand[mfpsd]\w+)\b",
    re.I,
)
_SPEAKER = re.compile(r"\b(?:I|[Ww]e|me|us|our)\b")
_PLACEHOLDER = re.compile(
    r"(set|fixed|chosen|picked|decided|settled|agreed|specific|certain|particular|regular\w*|some\w*|one|same|another"
    r"|different|preference|preferred|rule|habit|routine|way|type|kind|amount|date|scheduled|known|several|changed)$"
)


class Match:
    """A fact beside the window of an entry, of up to three sentences, that holds most of it."""

    def __init__(self, fact: str, entry: str) -> None:
        self.fact = parse(_SUBJECT.sub("", fact))  # entries call the user by name, "I", "User" or nothing
        self._subject = set(parse(fact).terms) - set(self.fact.terms)
        self.window = _best_window(self.fact, entry)
        likeness = _likeness(self.fact.terms, self.window.terms)
        self._kept = likeness.max(axis=1, initial=0)
        self._called_for = likeness.max(axis=0, initial=0)

    @property
    def coverage(self) -> float:
        """The share of the fact's words and values that the window has, or has something like."""
        size = len(self.fact.terms) + len(_values(self.fact))
        return float(self._kept.sum() + len(_values(self.fact) & _values(self.window))) / max(size, 1)

    @property
    def denied(self) -> bool:
        """Whether the window negates, or puts in the past, most of what it shares with an affirmative fact."""
        shared = dict(zip(self.window.terms, self._called_for, strict=True))
        shared |= dict.fromkeys(_values(self.fact) & _values(self.window), 1.0)
        against = sum(weight for word, weight in shared.items() if word in self.window.denied)
        return not self.fact.negative and bool(against > sum(shared.values()) / 2)

    @property
    def about_someone_else(self) -> bool:
        relative = _SOMEONE_ELSE.match(self.window.text)
        if not relative or _SPEAKER.search(self.window.text):
            return False
        named = (self.fact.names | self._subject) & set(parse(self.window.text[relative.end() :]).terms[:1])
        return not named and _likeness(self.fact.terms, (relative[1].lower(),)).max(initial=0) < 0.9

    def features(self) -> Floats:
        fact, window = self.fact, self.window
        vectors = embedder(DEFAULT_EMBEDDER)([fact.text, window.text])
        extra = {t: 1 - w for t, w in zip(window.terms, self._called_for, strict=True) if t not in self._subject}
        kept_names = {t for t, w in zip(fact.terms, self._kept, strict=True) if t in fact.names and w > 0.9}
        new_names = {name for name in window.names if extra.get(name, 0) > 0.1}
        spoken = bool(_SPEAKER.search(window.text)) or len(window.terms) > 12  # talk has asides, and a note has none
        placeholders = [term for term in window.terms if _PLACEHOLDER.match(term)]
        features = [
            vectors[0] @ vectors[1],
            self.coverage,
            min(self.coverage, 0.4),
            self._kept[-2:].sum() / 2,  # a fact tends to end with its point
            np.sqrt((1 - self._kept).sum()),
            spoken,
            (not spoken) * sum(extra.values()) / max(len(extra), 1),
            (not spoken) * extra.get(window.terms[-1], 0) if window.terms else 0,
            spoken * self.coverage,
            min(2, sum(extra.get(term, 0) > 0.1 for term in placeholders)) * (not spoken),
            bool(re.search(r"^(?:Has|Keeps|Follows) an? |\b(?:is|been) \w+ed$", window.text)),
            fact.negative != window.negative and not spoken,
            bool(window.denied & set(fact.terms) - fact.denied),
            bool(fact.denied & set(window.terms)) and not window.negative,
            self._disorder(),
            *_agreement(fact.numbers, window.numbers, window.numbers - fact.numbers),
            *_agreement(fact.dates, window.dates, window.dates - fact.dates),
            *_agreement(fact.names, frozenset(kept_names), frozenset(new_names)),
        ]
        return np.array(features, dtype=np.float64)

    def _disorder(self) -> bool:
        """Whether "this over that" has become "that over this"."""
        _, over, rejected = self.window.text.lower().partition(" over ")
        likeness = _likeness(self.fact.terms, parse(rejected).terms)
        return bool(over and likeness.size and likeness[-2:].max() < likeness.max())


def _agreement(wanted: frozenset[str], given: frozenset[str], added: frozenset[str]) -> list[float]:
    """All there, the share lost, none there, and one swapped for another."""
    lost = wanted - given
    return [
        bool(wanted) and not lost,
        len(lost) / max(len(wanted), 1),
        bool(lost) and lost == wanted,
        bool(lost and added),
    ]


def _values(statement: Statement) -> frozenset[str]:
    return statement.numbers | statement.dates


def _best_window(fact: Statement, entry: str) -> Statement:
    parts = _sentences(entry)
    if len(parts) < 2:
        return parse(entry)
    held = np.array(
        [
            [*_likeness(fact.terms, part.terms).max(axis=1, initial=0), *(v in _values(part) for v in _values(fact))]
            for part in parts
        ]
    )
    spans = [slice(start, start + size) for size in range(1, _LONGEST_WINDOW + 1) for start in range(len(parts))]
    best = max(spans, key=lambda span: held[span].max(axis=0).sum() - _SENTENCE_COST * (span.stop - span.start))
    return parse(" ".join(part.text for part in parts[best]))


@lru_cache(maxsize=10_000)
def _sentences(entry: str) -> list[Statement]:
    return [parse(sentence) for sentence in sentences(entry)]


def _likeness(ours: tuple[str, ...], theirs: tuple[str, ...]) -> Floats:
    """For each pair of words, from 0 (unrelated) to 1 (the same, or as good as)."""
    if not ours or not theirs:
        return np.zeros((len(ours), len(theirs)))
    cosines = (embedder(DEFAULT_EMBEDDER)(ours) @ embedder(DEFAULT_EMBEDDER)(theirs).T).astype(np.float64)
    return np.clip((cosines - _UNRELATED_WORDS) / (_SAME_WORDS - _UNRELATED_WORDS), 0, 1)
