"""A user's turns or sentences as candidates for memory, with the features that the small learned methods read."""

import math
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
from permem_gen.training.evidence import stating_sentence, stating_turn

_TELLS_SOMETHING = re.compile(
    r"\d|\b(?:my|mine|our|we)\b|\bI['’](?:m|ve|ll|d)\b|\bI (?:am|have|had|was)\b", re.IGNORECASE
)
_NAMES = re.compile(r"\s[A-Z][a-z]")
_TOPIC_SCALE = 0.5  # what a turn is about carries over to other users less well than how it is said


@dataclass(frozen=True, eq=False)
class Candidate:
    text: str
    """As it would be stored."""
    chat: Chat
    vector: Floats
    features: Floats
    """Of the text, and of its session."""


@dataclass(frozen=True)
class CandidateMaker:
    embedder: Embedder
    by_sentence: bool = False

    def of_chat(self, chat: Chat) -> list[Candidate]:
        """One for each of the user's turns, or for each of their sentences."""
        return [self.of_text(text, chat) for text in self.texts(chat)]

    def of_text(self, text: str, chat: Chat) -> Candidate:
        vector = self.embedder([text])[0].astype(np.float64)
        stated = sum(len(sentence) for sentence in sentences(text) if not sentence.endswith("?")) / max(1, len(text))
        shape = [stated, any(map(str.isdigit, text))]
        if self.by_sentence:
            return Candidate(text, chat, vector, np.hstack([vector, cue_rates(text), shape, _place(text, chat)]))
        manner = _manner(chat, self.embedder)
        return Candidate(text, chat, vector, np.hstack([_TOPIC_SCALE * vector, cue_rates(text), shape, manner]))

    def texts(self, chat: Chat) -> list[str]:
        return user_sentences(chat) if self.by_sentence else list(map(condensed, chat.user_messages))


def user_sentences(chat: Chat) -> list[str]:
    return [sentence for turn in chat.user_messages for sentence in sentences(turn)]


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
    def of(cls, user: User, maker: CandidateMaker) -> "History":
        sessions, stating = list(map(maker.of_chat, chats_of(user))), {}
        for session, own in zip(user.sessions, sessions, strict=True):
            for fact in session.gt_memory:
                if maker.by_sentence:
                    sentence = stating_sentence(fact, session, maker.embedder)
                    index = next((index for index, one in enumerate(own) if one.text == sentence), None)
                else:
                    index = stating_turn(fact, session, maker.embedder)
                if index is not None:
                    stating[fact] = own[index]
        return cls(user, sessions, stating)

    @property
    def turns(self) -> list[Candidate]:
        return [turn for session in self.sessions for turn in session]


def _place(sentence: str, chat: Chat) -> list[float]:
    """Whether it is in the opening turn, its length, and whether it names anybody or anything."""
    opening = any(sentence in turn for turn in chat.user_messages[:1])
    return [opening, math.log1p(len(sentence.split())), bool(_NAMES.search(sentence))]


@lru_cache(maxsize=1024)
def _manner(chat: Chat, embedder: Embedder) -> Floats:
    said = list(map(condensed, chat.user_messages)) or [""]
    typical = embedder(said).mean(axis=0, dtype=np.float64)
    return np.hstack([typical / np.linalg.norm(typical), cue_rates("\n".join(said))])
