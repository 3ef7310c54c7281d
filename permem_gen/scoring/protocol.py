"""What a gate, a memory system, an eviction policy or a judge must do, and what it is given.

A class needs only the methods, plain or async: it inherits nothing. docs/plugins.md lists what else it may declare.
"""

import datetime
from collections.abc import Awaitable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from permem_gen.benchmark.schema import Turn, User
from permem_gen.core.embeddings import Embedder
from permem_gen.llm.client import Client

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from permem_gen.scoring.endpoint.server import Endpoint

_FIRST_YEAR = 2024


@dataclass(frozen=True)
class Chat:
    """A session as an assistant meets it: no id, label, domain, title or reference memory."""

    date: datetime.date
    """The day of the session."""
    turns: tuple[Turn, ...]
    """Its messages, in order."""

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
    """One thing that a memory system holds."""

    id: str
    text: str


@dataclass(frozen=True, slots=True)
class HeldEntry:
    """An entry, as an eviction policy sees it."""

    id: Hashable
    text: str
    tokens: int
    order: int
    """Lower is older. Updating an entry, or adding it again, does not make it younger."""
    chat: Chat = field(compare=False, repr=False)
    """The session that gave it this text."""


@runtime_checkable
class Gate(Protocol):
    """Decides, as each session ends, whether it is stored."""

    def decide(self, chat: Chat) -> bool | Awaitable[bool]:
        """Whether to store this session. It is called for each, in order."""


@runtime_checkable
class HindsightGate(Protocol):
    """A gate that sees the whole history before it decides."""

    def decide_all(self, chats: list[Chat]) -> list[bool] | Awaitable[list[bool]]:
        """Whether to store each session, having seen them all."""


@runtime_checkable
class MemorySystem(Protocol):
    """Turns stored sessions into entries. It may also have `search`, `wait` and `close`."""

    def write(self, chat: Chat) -> object:
        """Take in a session that the gate has stored."""

    def entries(self) -> Iterable[tuple[str, str]] | Awaitable[Iterable[tuple[str, str]]]:
        """All `(id, text)` pairs, oldest first. An updated entry keeps its id."""

    def delete(self, ids: list[str]) -> object:
        """Remove what the budget has no room for."""


@runtime_checkable
class Eviction(Protocol):
    """Decides which entries go when a budget is passed."""

    def order(self, held: list[HeldEntry]) -> list[HeldEntry] | Awaitable[list[HeldEntry]]:
        """The entries, first to go first."""


@runtime_checkable
class Judge(Protocol):
    """Decides whether an entry keeps a fact."""

    def keeps(self, fact: str, entries: Sequence[str]) -> list[bool] | Awaitable[list[bool]]:
        """Whether each entry, on its own, keeps the fact."""


@dataclass(frozen=True)
class Tools:
    """Handed to a constructor that takes an argument. Each user, gate and budget gets a new instance."""

    namespace: str
    """A name never used before, for a system that keeps its entries elsewhere."""
    client: Client
    """The job's model for this role. `ask` is the simple way to use it."""
    embedder: Embedder
    """The job's embedder. `embed` is the simple way to use it."""
    argument: str
    """What follows the colon in `name:argument`."""
    _endpoint: "Endpoint | None" = field(default=None, repr=False)
    budget: int | None = None
    """For a memory system, the most entries that it may hold. None if there is no such limit."""
    token_budget: int | None = None
    """Likewise, in tokens. An append-only system is told neither, since one run of it serves every budget."""

    @property
    def base_url(self) -> str:
        """An OpenAI-compatible endpoint for this instance's own client. Its calls are treated as those of `ask`."""
        assert self._endpoint
        return self._endpoint.url

    @property
    def api_key(self) -> str:
        """The token of that endpoint. It is no provider's key, and dies with the instance."""
        assert self._endpoint
        return self._endpoint.token

    @property
    def model(self) -> str:
        """The name of the model that answers there."""
        return self.client.model.name

    async def ask(self, prompt: str) -> str:
        """The model's reply to a prompt: journalled, retried, and counted in the cost."""
        return await self.client.send([{"role": "user", "content": prompt}], str.strip)

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """A unit vector for each text."""
        return self.embedder(texts)


def chats_of(user: User) -> list[Chat]:
    """Sessions without a date are put in the middle of their month, counted from January 2024."""
    return [Chat(session.date or _mid_month(session.month), tuple(session.dialogue)) for session in user.sessions]


def _mid_month(month: int) -> datetime.date:
    years, index = divmod(month - 1, 12)
    return datetime.date(_FIRST_YEAR + years, index + 1, 15)
