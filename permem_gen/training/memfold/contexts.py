"""What MemFold trains on: the teacher's notes on a user up to some session, and the questions that are then due."""

import json
from dataclasses import dataclass
from itertools import groupby

from permem_gen.benchmark.schema import Fact
from permem_gen.scoring.memories.bank import Bank, lines
from permem_gen.scoring.memories.memory_r1 import extract_facts
from permem_gen.scoring.protocol import Chat
from permem_gen.training.policy.scenes import Scene

Notes = tuple[str, ...]


class NoteTaker(Bank):
    """The writer alone. It sees a session, and never a question."""

    async def write(self, chat: Chat) -> None:
        self._add(*await extract_facts(self._client, chat))


@dataclass(frozen=True)
class Context:
    user: str
    history: tuple[Notes, ...]
    """The notes of each session that had any."""
    needed: list[Fact]

    @property
    def notes(self) -> list[str]:
        return [note for notes in self.history for note in notes]


def contexts_of(scenes: list[Scene]) -> list[Context]:
    contexts = []
    for user, own in groupby(scenes, lambda scene: scene.user):
        history: tuple[Notes, ...] = ()
        for scene in own:
            if notes := tuple(lines(json.loads(scene.lessons["r1_extract"].reply)["facts"])):
                history += (notes,)
                contexts.append(Context(user, history, scene.needed))
    return [context for context in contexts if context.needed]
