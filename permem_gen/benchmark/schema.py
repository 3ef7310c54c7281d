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
    """Names the fact within its user's history."""
    type: FactType
    """A `user_profile` fact holds to the end of the history, and an `ongoing_state` fact to the end of its project."""
    fact: str
    """The fact, as a sentence."""
    probing_question: str
    """A question that the fact answers."""
    answer: str
    """The right answer to that question."""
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
    """One message of a session."""

    role: Literal["user", "assistant"]
    """Who speaks."""
    content: str
    """What they say."""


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
    """The session's place in the history, from 1."""
    month: int
    """The month of the history, from 1."""
    date: datetime.date | None = None
    """The day of the chat. None where the source has only months."""
    domain: str
    """The area of life that the chat is in, such as travel planning."""
    memory_required: bool | None
    """The label: whether the session is a step of a project. None in data that has no labels."""
    project_id: int | None
    """None for a transient session. It is unique only within a domain."""
    project_title: str
    """The name of that project."""
    event_id: int
    """With the domain and the project, it names the planned event."""
    event_title: str
    """The name of that event."""
    event_description: str
    """What was planned to happen in the session."""
    gt_memory: list[Fact]
    """The reference memories that the user states here."""
    ungrounded: list[str] = []
    """Ids of the facts that were planned here but that no user turn states. They are never scored."""
    dialogue: list[Turn]
    """The turns, in order."""
    anchor_life_event: str | None = None
    """The life event, if any, that ties this session to sessions of other domains."""
    cross_domain_links: list[EventRef] = []
    """Those other sessions, each by its `domain`, `project_id` and `event_id`."""
    forgets: list[ForgetRequest] = []
    """The user's requests to forget a fact, each with a `fact_id` and an `evidence_turn`."""

    @property
    def event(self) -> EventRef:
        return EventRef(domain=self.domain, project_id=self.project_id, event_id=self.event_id)

    @property
    def exchanges(self) -> int:
        """The number of user turns."""
        return sum(turn.role == "user" for turn in self.dialogue)


class User(Record):
    """One person's whole history with an assistant."""

    id: str
    """Names the user. Those of twins end in `-a` and `-b`."""
    persona: str
    """The description of the person. It is empty where the source has none."""
    profile: list[DomainUse]
    """For each domain, whether they use it, how often, with which label and why."""
    shift: Shift | None
    """The first life event that changes their needs, if there is one."""
    sessions: list[Session]
    """Their chats, in order."""
    later_shifts: list[Shift] = []
    """The life events after `shift`."""

    @property
    def shifts(self) -> list[Shift]:
        """All their life events, in order."""
        return [self.shift, *self.later_shifts] if self.shift else []

    @property
    def facts(self) -> list[Fact]:
        """All their reference memories, in order."""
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
