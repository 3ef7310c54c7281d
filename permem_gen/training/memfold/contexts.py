"""What MemFold trains on: the teacher's notes on a user up to some session, and the questions that are then due."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from permem_gen.benchmark.schema import Fact
from permem_gen.scoring.memories.memory_r1 import extract_facts
from permem_gen.scoring.memories.prompted import PromptedMemory
from permem_gen.scoring.protocol import Chat
from permem_gen.training.context import FoldContext
from permem_gen.training.policy.demonstrations import memory_writer, taught

Notes = tuple[str, ...]


class NoteTaker(PromptedMemory):
    """The writer alone. It sees a session, and never a question."""

    async def write(self, chat: Chat) -> None:
        self._add(*await extract_facts(self._client, chat))


class SessionNotes(NamedTuple):
    user: str
    notes: list[str]
    needed: list[Fact]


@dataclass(frozen=True)
class NotesSoFar:
    user: str
    history: tuple[Notes, ...]
    """The notes of each session that had any."""
    needed: list[Fact]

    @property
    def notes(self) -> list[str]:
        return [note for notes in self.history for note in notes]


def contexts_of(sessions: Iterable[SessionNotes]) -> list[NotesSoFar]:
    contexts = []
    for user, own in groupby(sessions, lambda session: session.user):
        history: tuple[Notes, ...] = ()
        for session in own:
            if session.notes:
                history += (tuple(session.notes),)
                contexts.append(NotesSoFar(user, history, session.needed))
    return [so_far for so_far in contexts if so_far.needed]


def rehearse(context: FoldContext) -> None:
    """All of training's calls are the teacher's."""
    taught(context, memory_writer(context, NoteTaker), context.users + context.left_out)
