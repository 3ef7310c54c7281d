"""A user's turns as candidates for memory, with the features that the small learned methods read."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from permem_gen.benchmark.schema import Fact, User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.language import sentences
from permem_gen.core.tokens import count_tokens
from permem_gen.scoring.budget import TOKENS_PER_SLOT
from permem_gen.scoring.gates.recurrence.reading import cue_rates
from permem_gen.scoring.linear import Floats
from permem_gen.scoring.protocol import Chat, chats_of
from permem_gen.training.evidence import stating_turn

_TELLS_SOMETHING = re.compile(
    r"\d|\b(?:my|mine|our|we)\b|\bI['’](?:m|ve|ll|d)\b|\bI (?:am|have|had|was)\b", re.IGNORECASE
)
_TOPIC_SCALE = 0.5  # what a turn is about carries over to other users less well than how it is said


@dataclass(frozen=True, eq=False)
class Candidate:
    text: str
    """As it would be stored."""
    chat: Chat
    vector: Floats
    features: Floats
    """Of the text, and of how the user talks in its session."""


def candidates(chat: Chat, embedder: Embedder) -> list[Candidate]:
    """One for each of the user's turns."""
    return [candidate(condensed(turn), chat, embedder) for turn in chat.user_messages]


def candidate(text: str, chat: Chat, embedder: Embedder) -> Candidate:
    vector = embedder([text])[0].astype(np.float64)
    stated = sum(len(sentence) for sentence in sentences(text) if not sentence.endswith("?")) / max(1, len(text))
    shape = [stated, any(map(str.isdigit, text))]
    return Candidate(
        text, chat, vector, np.hstack([_TOPIC_SCALE * vector, cue_rates(text), shape, _manner(chat, embedder)])
    )


def condensed(turn: str) -> str:
    """One that would take several slots loses the questions that tell nothing of the user."""
    if count_tokens(turn) <= TOKENS_PER_SLOT:
        return turn.strip()
    kept = [one for one in sentences(turn) if not one.endswith("?") or _TELLS_SOMETHING.search(one)]
    return " ".join(kept) or turn.strip()


@dataclass(frozen=True)
class History:
    """A user's candidates, session by session, and which of them states each reference memory."""

    user: User
    sessions: list[list[Candidate]]
    stating: dict[Fact, Candidate]

    @classmethod
    def of(cls, user: User, embedder: Embedder) -> "History":
        sessions = [candidates(chat, embedder) for chat in chats_of(user)]
        stating = {
            fact: own[turn]
            for session, own in zip(user.sessions, sessions, strict=True)
            for fact in session.gt_memory
            if (turn := stating_turn(fact, session, embedder)) is not None
        }
        return cls(user, sessions, stating)

    @property
    def turns(self) -> list[Candidate]:
        return [turn for session in self.sessions for turn in session]


@lru_cache(maxsize=1024)
def _manner(chat: Chat, embedder: Embedder) -> Floats:
    said = list(map(condensed, chat.user_messages)) or [""]
    typical = embedder(said).mean(axis=0, dtype=np.float64)
    return np.hstack([typical / np.linalg.norm(typical), cue_rates("\n".join(said))])
