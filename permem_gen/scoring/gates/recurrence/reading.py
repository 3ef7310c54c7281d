"""What is taken from one chat. All of it is a mean, a rate or a set, so that length gives nothing away."""

import re
from dataclasses import dataclass

import numpy as np

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.core.embeddings import Embedder
from permem_gen.core.language import FUNCTION_WORDS, sentences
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


@dataclass(frozen=True)
class ChatFeatures:
    manner: Floats
    """How the user talks: the mean of their sentences' embeddings, then the rate of each cue."""
    topic: Floats
    terms: frozenset[str]
    """The stems, names and numbers that either side used."""
    day: int
    fingerprint: str


def read(chat: Chat, embedder: Embedder) -> ChatFeatures:
    said = "\n".join(chat.user_messages)
    typical = embedder(_spread(sentences(said)) or [said]).mean(axis=0, dtype=np.float64)
    spoken = {word for turn in chat.turns for word in words(turn.content)}
    return ChatFeatures(
        manner=np.concatenate([typical / np.linalg.norm(typical), cue_rates(said)]),
        topic=embedder([said])[0].astype(np.float64),
        terms=frozenset(word[:_STEM_LETTERS] for word in spoken - FUNCTION_WORDS),
        day=chat.date.toordinal(),
        fingerprint=text_fingerprint(said),
    )


def _spread(texts: list[str]) -> list[str]:
    """Few enough to embed quickly, from all through the chat."""
    count = min(len(texts), _MOST_SENTENCES)
    return [texts[index * len(texts) // count] for index in range(count)]


def cue_rates(said: str) -> Floats:
    text = said.lower().replace("’", "'")
    counts = np.array([len(pattern.findall(text)) for pattern in _CUE_PATTERNS], dtype=np.float64)
    return _CUE_SCALE * np.sqrt(counts / max(1, len(words(text))))
