"""What is taken from one chat. All of it is a mean, a rate or a set, so that length gives nothing away."""

import re
import zlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.core.embeddings import Embedder
from permem_gen.core.language import FUNCTION_WORDS, sentences
from permem_gen.core.records import Record
from permem_gen.core.words import words
from permem_gen.scoring.linear import Floats
from permem_gen.scoring.protocol import Chat

_CUES = {
    "decision": r"decid\w+|settled|chose\w*|resolved|going with|go with|committed|agreed|picked|opted|locked|signed"
    r"|booked|hired|switch\w+|i'll stick|from now on|from here on",
    "habit": r"always|never|usually|every (day|week|month|morning|evening|night|\w+day)|(a|per|each) (day|week|month)"
    r"|daily|weekly|monthly|\w+days|for \w+ years|lifelong|all my life|allergic|prefer\w*",
    "goal": r"goal|target|aim\w*|budget\w*|deadline|plan\w*|project|schedule|routine|progress|milestone|draft"
    r"|by (the end|january|february|march|april|may|june|july|august|september|october|november|december)",
    "update": r"now|so far|update\w*|already|still|again|instead|finally|anymore|no longer|last time|since|next"
    r"|(up|down) to|changed?|moved|raised|dropped",
    "passing moment": r"tonight|tomorrow|today|this (morning|afternoon|evening|weekend)|last night|yesterday"
    r"|right now|in an hour|(mon|tues|wednes|thurs|fri|satur|sun)day",
    "acquaintance": r"(my|a|our) (\w+ )?(friend|neighbou?r|cousin|nephew|niece|colleague|co-?worker|uncle|aunt\w*"
    r"|grand\w+|god\w+|roommate|flatmate|mate|buddy|\w+-in-law)",
    "third person": r"he|she|his|her|him",
    "first person": r"i|my|me|we|our",
}
_CUE_PATTERNS = [re.compile(rf"\b(?:{cue})\b") for cue in _CUES.values()]
_CUE_SCALE = 4.0  # beside a unit vector of hundreds of columns, so that a cue is penalised less than any of those
_MOST_SENTENCES = 24
_STEM_LETTERS = 5
_MOST_TERMS = 2000
_DECIMALS = 4


class PastChat(Record):
    """What is remembered of a chat, to relate later ones to it. Terms are hashed, so it holds no text."""

    topic: list[float]
    terms: list[int]
    """The stems, names and numbers that either side used."""
    opening_terms: list[int]
    """The user's own, and the phrases of their first message, where they say what the chat is about."""
    day: int
    fingerprint: str


@dataclass(frozen=True)
class ChatReading:
    manner: Floats
    """How the user talks: the mean of their sentences' embeddings, then the rate of each cue."""
    past: PastChat


def require_alike(chats: list[PastChat]) -> None:
    """For a saved state, which may have been edited."""
    if len({len(chat.topic) for chat in chats}) > 1:
        raise ValueError("its chats' embeddings differ in length")


def read(chat: Chat, embedder: Embedder) -> ChatReading:
    said = "\n".join(chat.user_messages)
    typical = embedder(_spread(sentences(said)) or [said]).mean(axis=0, dtype=np.float64)
    return reading_of(chat, typical / np.linalg.norm(typical), embedder([said])[0].astype(np.float64))


def reading_of(chat: Chat, typical: Floats, topic: Floats) -> ChatReading:
    """For a caller who has embedded the chat already."""
    said, opening = "\n".join(chat.user_messages), "".join(chat.user_messages[:1])
    phrases = {f"{a[:_STEM_LETTERS]} {b[:_STEM_LETTERS]}" for a, b in pairwise(words(opening)) if _is_phrase(a, b)}
    past = PastChat(
        topic=topic.round(_DECIMALS).tolist(),
        terms=_hashed(stems("\n".join(turn.content for turn in chat.turns))),
        opening_terms=_hashed(stems(said) | phrases | {f"^{stem}" for stem in stems(opening)}),
        day=chat.date.toordinal(),
        fingerprint=text_fingerprint(said),
    )
    return ChatReading(np.concatenate([typical, cue_rates(said)]), past)


def stems(text: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in set(words(text)) - FUNCTION_WORDS}


def _is_phrase(first: str, second: str) -> bool:
    return second not in FUNCTION_WORDS and (first not in FUNCTION_WORDS or first in ("my", "our", "the"))


def _hashed(terms: set[str]) -> list[int]:
    """A pasted document gives a sample of its terms, and the same sample in every chat."""
    return sorted({zlib.crc32(term.encode()) for term in terms})[:_MOST_TERMS]


def _spread(texts: list[str]) -> list[str]:
    """Few enough to embed quickly, from all through the chat."""
    count = min(len(texts), _MOST_SENTENCES)
    return [texts[index * len(texts) // count] for index in range(count)]


def cue_rates(said: str) -> Floats:
    text = said.lower().replace("’", "'")
    counts = np.array([len(pattern.findall(text)) for pattern in _CUE_PATTERNS], dtype=np.float64)
    return _CUE_SCALE * np.sqrt(counts / max(1, len(words(text))))
