"""The plan of one user's history: all that is decided before a dialogue is written."""

import datetime
from itertools import pairwise
from typing import Literal, Self

from pydantic import model_validator

from permem_gen.benchmark.schema import DomainUse, EventRef, Fact, FactType, Frequency, Persona, Session, Shift, User
from permem_gen.core.records import Failure, Record

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def day_name(day: datetime.date) -> str:
    """As in "Monday 4 March 2024", whatever the machine's locale."""
    return f"{_WEEKDAYS[day.weekday()]} {day.day} {_MONTHS[day.month - 1]} {day.year}"


class Track(Record):
    """A domain's part in one phase, before the shift or after it."""

    domain: str
    frequency: Frequency
    long_horizon: bool
    reason: str


class Point(Record):
    """Something the user will bring up: a reference memory, a passing detail, or a request to forget."""

    text: str
    fact: Fact | None = None
    said: str = ""
    """The point in the first person, for starting the user's turn. Only small models need it."""
    forgets: str | None = None
    """The id of the fact to forget, which `text` repeats."""


class Event(Record):
    """What one session is about."""

    ref: EventRef
    project_title: str = ""
    title: str
    description: str
    points: list[Point]
    window: tuple[int, int]
    """The first and last month in which it may take place."""

    @property
    def facts(self) -> list[Fact]:
        return [point.fact for point in self.points if point.fact]


class Slot(Record):
    """An event's place on the timeline."""

    event: EventRef
    month: int
    date: datetime.date
    anchor_life_event: str | None = None
    links: list[EventRef] = []


class Change(Record):
    """Says which earlier fact of a project an event supersedes: the first of its type in that event."""

    event: int
    type: FactType = "ongoing_state"


class EventShape(Record):
    """What code fixes of an event before a word of it is written."""

    ref: EventRef
    month: int
    date: datetime.date
    ambiguous: bool
    """Whether the chat, read alone, should give no sign of its label."""
    part: Literal["start", "middle", "end"] = "middle"
    """For a transient event, the part of its matter at which the person turns to the assistant."""
    facts: dict[FactType, int] = {}
    details: int = 0
    change: Change | None = None

    @property
    def day(self) -> str:
        return day_name(self.date)


class Matter(Record):
    """Something that brings the person to an assistant: a project, or one transient event."""

    track: Track
    events: list[EventShape]
    outline: str = ""
    traits: list[str] = []
    """In a few words each, the lasting facts that its events will hold."""

    @property
    def lasting_facts(self) -> int:
        return sum(event.facts.get("user_profile", 0) for event in self.events)


class Anchor(Record):
    """A life event that sets off sessions in several domains."""

    month: int
    events: list[EventRef]
    text: str = ""


class Chapter(Record):
    """As many matters as one outline can hold. All of them are written with that outline in view."""

    life: str = ""
    """The person's household, work and home over these months."""
    matters: list[Matter]
    anchors: list[Anchor] = []


class Phase(Record):
    """The months before the first shift, or from one shift to the next. Its timeline is empty until it is scheduled."""

    first_month: int
    last_month: int
    tracks: list[Track]
    chapters: list[Chapter] = []
    """Format 1 has none."""
    events: list[Event]
    timeline: list[Slot] = []
    repaired_events: int = 0
    """Events that were written again after a judge faulted them. In format 1, events that were moved into order."""
    dropped_facts: int = 0
    """Facts that the model wrote twice, and that code left out."""

    @model_validator(mode="after")
    def _timeline_is_whole(self) -> Self:
        if not self.timeline:
            return self
        domains = {event.ref.domain for event in self.events} | {slot.event.domain for slot in self.timeline}
        for domain in domains:
            planned = [event.ref for event in self.events if event.ref.domain == domain]
            scheduled = [slot.event for slot in self.timeline if slot.event.domain == domain]
            if planned != scheduled or len(set(planned)) != len(planned):
                raise ValueError(f"the timeline must hold every event of {domain} once, in order")
        if any(a.date > b.date or a.month > b.month for a, b in pairwise(self.timeline)):
            raise ValueError("the timeline must not go back in time")
        if not self.first_month <= self.timeline[0].month <= self.timeline[-1].month <= self.last_month:
            raise ValueError("the timeline must stay within its phase")
        return self


class Plan(Record):
    persona: Persona
    start: datetime.date
    """The first day of month 1."""
    long_horizon: list[str] = []
    """The domains that code has labelled so, for the profile to explain."""
    profile: list[DomainUse] = []
    voice: str = ""
    phases: list[Phase] = []
    shift: Shift | None = None
    later_shifts: list[Shift] = []

    @property
    def shifts(self) -> list[Shift]:
        return [self.shift, *self.later_shifts] if self.shift else []

    @property
    def eligible(self) -> bool:
        """Whether the profile has both a long-horizon and a transient domain."""
        return {entry.memory_required for entry in self.profile if entry.accepted} == {True, False}

    @property
    def events(self) -> list[Event]:
        return [event for phase in self.phases for event in phase.events]

    @property
    def facts(self) -> list[Fact]:
        return [fact for event in self.events for fact in event.facts]

    def schedule(self) -> list[tuple[Slot, Event]]:
        """Every scheduled event in order. Session ids count through this list from 1."""
        events = {event.ref: event for event in self.events}
        return [(slot, events[slot.event]) for phase in self.phases for slot in phase.timeline]

    def as_user(self, sessions: list[Session]) -> User:
        persona = self.persona
        return User(
            id=persona.id,
            persona=persona.text,
            profile=self.profile,
            shift=self.shift,
            later_shifts=self.later_shifts,
            sessions=sessions,
        )

    def first_day(self, month: int) -> datetime.date:
        years, index = divmod(self.start.month - 1 + month - 1, 12)
        return datetime.date(self.start.year + years, index + 1, 1)

    def month_name(self, month: int) -> str:
        """As in "March 2024", whatever the machine's locale."""
        day = self.first_day(month)
        return f"{_MONTHS[day.month - 1]} {day.year}"


class UserProgress(Record):
    """How far one user's generation has come."""

    FORMAT = 2

    plan: Plan
    stage: str | None = None
    """The last stage that is complete."""
    failures: list[Failure] = []
    ratings: int | None = None
    """How many were saved. Format 1 does not say."""

    @property
    def passed_over(self) -> bool:
        return self.stage is not None and not self.plan.eligible

    @property
    def failed_sessions(self) -> list[int]:
        return [failure.session_id for failure in self.failures if failure.stage == "dialogues" and failure.session_id]

    @property
    def sessions(self) -> int:
        """How many were saved."""
        if self.failed_sessions or self.stage in ("dialogues", "quality"):
            return len(self.plan.schedule()) - len(self.failed_sessions)
        return 0
