"""What a gate or a memory system is given. docs/plugins.md says what it must do."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from permem_gen.benchmark.schema import Turn, User
from permem_gen.core.embeddings import Embedder
from permem_gen.llm.client import Client

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_FIRST_YEAR = 2024


@dataclass(frozen=True)
class Chat:
    """A session as an assistant meets it: no id, label, domain, title or reference memory."""

    date: datetime.date
    turns: tuple[Turn, ...]

    @property
    def transcript(self) -> str:
        return "\n".join(f"{turn.role.capitalize()}: {turn.content}" for turn in self.turns)

    @property
    def user_messages(self) -> list[str]:
        return [turn.content for turn in self.turns if turn.role == "user"]

    def exchanges(self) -> list["Chat"]:
        """Each user turn with what follows it, as a chat of its own."""
        starts = [index for index, turn in enumerate(self.turns) if turn.role == "user" or index == 0]
        return [Chat(self.date, self.turns[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=False)]


class Entry(NamedTuple):
    id: str
    text: str


class Tools:
    """Handed to a constructor that takes an argument. Each user, gate and budget gets a new instance."""

    def __init__(self, namespace: str, client: Client, embedder: Embedder, argument: str) -> None:
        self.namespace = namespace
        """A name never used before, for a system that keeps its entries elsewhere."""
        self._client, self._embedder, self._argument = client, embedder, argument

    async def ask(self, prompt: str) -> str:
        """The reply of the job's gate or memory model: journalled, retried, and counted in the cost."""
        return await self._client.send([{"role": "user", "content": prompt}], str.strip)

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        return self._embedder(texts)


class Inside(NamedTuple):
    """The parts of `Tools` that only built-in gates and systems use."""

    client: Client
    embedder: Embedder
    argument: str
    """What follows the colon in `name:argument`."""


def inside(tools: Tools) -> Inside:
    return Inside(tools._client, tools._embedder, tools._argument)


def chats_of(user: User) -> list[Chat]:
    """Sessions without a date are put in the middle of their month, counted from January 2024."""
    return [Chat(session.date or _mid_month(session.month), tuple(session.dialogue)) for session in user.sessions]


def _mid_month(month: int) -> datetime.date:
    years, index = divmod(month - 1, 12)
    return datetime.date(_FIRST_YEAR + years, index + 1, 15)
