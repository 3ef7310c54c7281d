"""What MemFold trains on: the teacher's notes on a user up to some session, and the questions that are then due."""

import json
from dataclasses import dataclass
from itertools import groupby

from permem_gen.benchmark.schema import Fact
from permem_gen.scoring.memories.memory_r1 import extract_facts
from permem_gen.scoring.memories.prompted import PromptedMemory, lines
from permem_gen.scoring.protocol import Chat
from permem_gen.training.context import FoldContext
from permem_gen.training.policy.demonstrations import TaughtSession, memory_writer, taught

Notes = tuple[str, ...]


class NoteTaker(PromptedMemory):
    """The writer alone. It sees a session, and never a question."""

    async def write(self, chat: Chat) -> None:
        self._add(*await extract_facts(self._client, chat))


@dataclass(frozen=True)
class NotesSoFar:
    user: str
    history: tuple[Notes, ...]
    """The notes of each session that had any."""
    needed: list[Fact]

    @property
    def notes(self) -> list[str]:
        return [note for notes in self.history for note in notes]


def contexts_of(scenes: list[TaughtSession]) -> list[NotesSoFar]:
    contexts = []
    for user, own in groupby(scenes, lambda scene: scene.user):
        history: tuple[Notes, ...] = ()
        for scene in own:
            if notes := tuple(lines(json.loads(scene.demonstrations["r1_extract"].reply)["facts"])):
                history += (notes,)
                contexts.append(NotesSoFar(user, history, scene.needed))
    return [so_far for so_far in contexts if so_far.needed]


def rehearse(context: FoldContext) -> None:
    """All of training's calls are the teacher's."""
    taught(context, memory_writer(context, NoteTaker), context.users + context.left_out)
