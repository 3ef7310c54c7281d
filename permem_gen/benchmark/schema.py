"""The types of a benchmark: users, their sessions, and the reference memories that those hold."""

import datetime
from typing import Literal

from permem_gen.core.records import Record

Frequency = Literal["high", "medium", "low"]
FactType = Literal["user_profile", "ongoing_state"]
Variant = Literal["static", "dynamic"]


class Persona(Record):
    id: str
    text: str


class Domain(Record):
    name: str
    description: str = ""


class DomainUse(Record):
    """How one person uses an assistant in one domain."""

    domain: str
    use: bool
    frequency: Frequency
    memory_required: bool
    reason: str
    objections: list[str] = []
    """What the review panel held against this entry. One objection drops it."""

    @property
    def accepted(self) -> bool:
        return self.use and not self.objections


class Fact(Record):
    """A reference memory: something the user says that an assistant should keep."""

    id: str
    type: FactType
    fact: str
    probing_question: str
    answer: str
    evidence_turn: int | None = None
    """The index in `dialogue` of the user turn that states it."""
    supersedes: str | None = None
    """The id of the earlier fact that stops being true here."""
    aside: bool = False
    """Whether it is a lasting fact that came up in passing, in a transient session."""


class ForgetRequest(Record):
    """The user asks the assistant to forget a fact. From then on, holding it is a fault."""

    fact_id: str
    evidence_turn: int


class Turn(Record):
    role: Literal["user", "assistant"]
    content: str


class EventRef(Record):
    """Names an event. Project ids are unique only within a domain, and transient events have none."""

    domain: str
    project_id: int | None
    event_id: int


class Shift(Record):
    """The life event after which a user's needs change."""

    name: str
    description: str
    month: int
    first_session: int
    demoted_domain: str
    new_long_horizon_domain: str
    new_transient_domain: str | None


class Session(Record):
    """One chat, with its label (`memory_required`) and its reference memories (`gt_memory`)."""

    FORMAT = 2

    session_id: int
    month: int
    date: datetime.date | None = None
    domain: str
    memory_required: bool | None
    """None in data from elsewhere that has no labels."""
    project_id: int | None
    project_title: str
    event_id: int
    event_title: str
    event_description: str
    gt_memory: list[Fact]
    ungrounded: list[str] = []
    """Ids of the facts that were planned here but that no user turn states. They are never scored."""
    dialogue: list[Turn]
    anchor_life_event: str | None = None
    cross_domain_links: list[EventRef] = []
    forgets: list[ForgetRequest] = []

    @property
    def event(self) -> EventRef:
        return EventRef(domain=self.domain, project_id=self.project_id, event_id=self.event_id)

    @property
    def exchanges(self) -> int:
        return sum(turn.role == "user" for turn in self.dialogue)


class User(Record):
    """One person's whole history with an assistant."""

    id: str
    persona: str
    profile: list[DomainUse]
    shift: Shift | None
    sessions: list[Session]
    later_shifts: list[Shift] = []
    """Those after `shift`, which is the first."""

    @property
    def shifts(self) -> list[Shift]:
        return [self.shift, *self.later_shifts] if self.shift else []

    @property
    def facts(self) -> list[Fact]:
        return [fact for session in self.sessions for fact in session.gt_memory]

    def before_shift(self) -> "User":
        """This user as the static benchmark has them."""
        if self.shift is None:
            return self
        sessions = [session for session in self.sessions if session.session_id < self.shift.first_session]
        return self.model_copy(update={"shift": None, "later_shifts": [], "sessions": sessions})


class Rating(Record):
    """One rater's judgement of one profile, skeleton or dialogue."""

    user: str
    item: Literal["profile", "skeleton", "dialogue"]
    session_id: int | None = None
    rater: str
    rater_kind: Literal["model", "human"]
    passed: bool
    marks: dict[str, bool | int | str]
    reason: str
