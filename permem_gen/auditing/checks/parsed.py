"""A user's text, split into words once for all checks, and the little of it that is kept to compare users."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.core.language import FUNCTION_WORDS, language_of
from permem_gen.core.numbers import with_digits
from permem_gen.core.words import words

Hashes = NDArray[np.uint64]

_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{3,}")  # Korean fuses its particles
_DIGIT_GROUP = re.compile(r"(?<=\d),(?=\d{3})")
_DIGITS = re.compile(r"\d+")
CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
_CHARACTERS_READ = 600
_PHRASE_WORDS = 7
_SKETCH_SIZE = 64
_OPENING_WORDS = 4
_STEM_LETTERS = 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def tokens(text: str) -> list[str]:
    """Words, or pairs of characters in the scripts where spaces do not separate words."""
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: " ".join(run[0][n : n + 2] for n in range(len(run[0]) - 1)), text)
    return words(text)


@lru_cache(maxsize=2**10)
def gist(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning. Numbers stay whole, in digits."""
    text = _DIGITS.sub(r" \g<0> ", _DIGIT_GROUP.sub("", text))
    meaningful = (word for word in with_digits(tokens(text)) if word not in FUNCTION_WORDS)
    return frozenset(word if word.isdigit() else word.removesuffix("s")[:_STEM_LETTERS] for word in meaningful)


@lru_cache(maxsize=2**17)
def _hash(word: str) -> int:
    return zlib.crc32(word.encode(errors="replace"))


def hashed(features: Iterable[str]) -> Hashes:
    return np.fromiter(map(_hash, features), np.uint64)


def phrases(text: Hashes) -> Hashes:
    """A hash of every run of seven words."""
    count = max(0, len(text) - _PHRASE_WORDS + 1)
    runs = np.zeros(count, np.uint64)
    for offset in range(_PHRASE_WORDS):
        runs = (runs + text[offset : offset + count]) * _MIXER
    return runs


def rarest(stems: Iterable[str], postings: Mapping[str, Sized], count: int) -> list[str]:
    return sorted(stems, key=lambda stem: (len(postings.get(stem, ())), stem))[:count]


class UserText:
    """The user in hand."""

    def __init__(self, user: User, benchmark: Benchmark) -> None:
        self.user, self.benchmark = user, benchmark
        self.tokens = {s.session_id: [tokens(turn.content) for turn in s.dialogue] for s in user.sessions}
        self.hashes = {number: hashed(w for turn in turns for w in turn) for number, turns in self.tokens.items()}
        self.said = {
            s.session_id: {n: gist(turn.content) for n, turn in enumerate(s.dialogue) if turn.role == "user"}
            for s in user.sessions
        }
        self.turns_by_stem: dict[str, list[tuple[int, frozenset[str]]]] = {}
        for number, turns in self.said.items():
            for turn in turns.values():
                for stem in turn:
                    self.turns_by_stem.setdefault(stem, []).append((number, turn))
        self.facts = [(session, fact) for session in user.sessions for fact in session.gt_memory]
        uses = Counter(stem for fact in user.facts for stem in gist(fact.fact))
        # Facts call the user by name, which the user does not.
        self._name = {stem for stem, count in uses.items() if count > max(3, len(self.facts) / 3)} | {"user"}

    def claim(self, fact: Fact) -> frozenset[str]:
        return gist(fact.fact) - self._name


@dataclass(frozen=True)
class SessionDigest:
    """What is kept of a session once its user is put down."""

    user: str
    session_id: int
    label: bool | None
    domain: str
    lengths: dict[str, float]
    positions: dict[str, float]
    vocabulary: NDArray[np.uint32]
    sketch: list[int]
    """Its phrases with the lowest hashes: two dialogues share these as often as they share any."""
    opening: str
    languages: dict[str, str]
    """Each that was found in it, and where first."""


def digests(parsed: UserText) -> list[SessionDigest]:
    sessions = parsed.user.sessions
    months: dict[int, list[int]] = {}
    for session in sessions:
        months.setdefault(session.month, []).append(session.session_id)
    return [
        SessionDigest(
            user=parsed.user.id,
            session_id=s.session_id,
            label=s.memory_required,
            domain=s.domain,
            lengths=_lengths(s),
            positions={
                "place in the history": (place + 0.5) / len(sessions),
                "place in the month": (months[s.month].index(s.session_id) + 0.5) / len(months[s.month]),
                "odd or even id": s.session_id % 2,
            },
            vocabulary=np.unique(text := parsed.hashes[s.session_id]).astype(np.uint32),
            sketch=np.unique(phrases(text))[:_SKETCH_SIZE].tolist(),
            opening=_opening(parsed.tokens[s.session_id]),
            languages=_languages(s),
        )
        for place, s in enumerate(sessions)
    ]


def _lengths(session: Session) -> dict[str, float]:
    return {
        "exchanges": session.exchanges,
        "characters": sum(len(turn.content) for turn in session.dialogue),
        "the user's characters": sum(len(turn.content) for turn in session.dialogue if turn.role == "user"),
    }


def _opening(turns: Sequence[list[str]]) -> str:
    return " ".join(turns[0][:_OPENING_WORDS]) if turns else ""


def _languages(session: Session) -> dict[str, str]:
    passages = {f"turn {index}": turn.content for index, turn in enumerate(session.dialogue)}
    passages |= {f"fact {fact.id}": f"{fact.fact} {fact.probing_question}" for fact in session.gt_memory}
    found = ((language_of(CODE.sub("", text)[:_CHARACTERS_READ]), place) for place, text in reversed(passages.items()))
    return {language: place for language, place in found if language}
