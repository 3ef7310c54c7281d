"""All that the selective memory knows of a user."""

from collections.abc import Collection
from typing import Self

from pydantic import model_validator

from permem_gen.core.records import Record
from permem_gen.scoring.gates.recurrence.reading import PastChat, require_alike
from permem_gen.scoring.memories.selective.notes import Note
from permem_gen.scoring.protocol import Entry


class RememberedChat(Record):
    past: PastChat
    score: float
    """How much it reads like a step in a project, on its own."""
    fingerprints: list[str]
    still_going: float = 0.0
    """The chance that it belongs to a project that is still going."""


class SelectiveState(Record):
    notes: list[Note] = []
    """Oldest first."""
    recent: list[RememberedChat] = []
    chats_seen: int = 0
    notes_made: int = 0

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        ids = {int(note.id) for note in self.notes if note.clauses and note.chat <= self.chats_seen}
        if len(ids) < len(self.notes) or max(ids, default=0) > self.notes_made:
            raise ValueError("its notes do not agree with its counts")
        require_alike([known.past for known in self.recent])
        return self

    def still_going(self, note: Note) -> float:
        """A project that has not come up in all the remembered chats is over."""
        age = self.chats_seen - note.chat
        return self.recent[-1 - age].still_going if age < len(self.recent) else 0.0

    def entries(self) -> list[Entry]:
        return [Entry(note.id, note.text) for note in self.notes]

    def without(self, ids: Collection[str]) -> "SelectiveState":
        return self.model_copy(update={"notes": [note for note in self.notes if note.id not in ids]})
