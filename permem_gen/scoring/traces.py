"""What a gate or a memory system did for one user. These are kept in the journal, so that it need not run again."""

from permem_gen.core.records import Record
from permem_gen.scoring.budget import HeldSpan
from permem_gen.scoring.plugins.metering import Step


class Work(Record):
    steps: list[Step] = []

    @property
    def called_a_model(self) -> bool:
        return any(step.calls for step in self.steps)


class Decisions(Work):
    stored: list[bool]


class Recording(Work):
    """What an append-only system writes for each session."""

    batches: list[list[str]]
    lists_late: bool = False


class Conditions(Record):
    """All that one run of a memory system depends on, besides the system and the chats."""

    stored: list[bool]
    budget: int | None
    token_budget: int | None
    strict: bool
    questions: dict[int, list[str]]
    """To be searched for after the sessions that they are listed under."""
    retrieve: int


class Trace(Work):
    """What one system did behind one gate, under one budget."""

    stored: list[bool]
    spans: list[HeldSpan] = []
    found: dict[int, dict[str, list[str]]] = {}
    """What a search for each question gave, by when it was asked."""
    tokens_held: float | None = None
    """The mean, after each session."""
    entries_held: float | None = None
    readded: int = 0
    ignored_deletes: int = 0
    lists_late: bool = False

    def outcome(self) -> str:
        """All that a judge's findings depend on."""
        return self.model_dump_json(exclude={"steps", "found", "lists_late"})
