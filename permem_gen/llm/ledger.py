"""What all the calls of one job share: the journal, the spending cap, the limiter and the running totals."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, Protocol

from permem_gen.core.errors import InputError
from permem_gen.llm.adaptations import ADAPTATIONS
from permem_gen.llm.backend import Tokens
from permem_gen.llm.journal import Journal, Place
from permem_gen.llm.limiter import Limiter, Permit, Route
from permem_gen.llm.settings import CallSettings
from permem_gen.llm.spending import Spending

Outcome = Literal["good", "unusable", "refused", "unanswered"]
_NO_TOKENS = Tokens(0, 0)


@dataclass(frozen=True)
class PendingCall:
    """One try at one call."""

    key: str
    attempt: int
    place: Place
    route: Route
    priority: float
    most_cost: float | None
    most_tokens: int


@dataclass
class CallResult:
    outcome: Outcome = "unanswered"
    cost: float | None = None
    text: str = ""
    """It is kept only if the outcome is good."""
    tokens: Tokens = _NO_TOKENS
    saving: float = 0
    throttled: bool = False
    trouble: str = ""


@dataclass
class Meter:
    """Running totals for a progress display. Calls, tokens and cost include earlier attempts at the job."""

    calls: int = 0
    tokens: int = 0
    cost: float | None = 0.0
    fresh_replies: int = 0
    replies_by_user: Counter[str] = field(default_factory=Counter)
    in_flight_by_stage: Counter[str] = field(default_factory=Counter)
    trouble: str = ""
    notices: list[str] = field(default_factory=list)
    """To be shown once each."""

    def add(self, calls: int, tokens: int, cost: float | None) -> None:
        self.calls += calls
        self.tokens += tokens
        self.cost = None if self.cost is None or cost is None else self.cost + cost


class CallLedger(Protocol):
    """A gateway's view of the ledger, which may be in another process."""

    answering: set[str]
    """The models that have answered, in this attempt at the job or an earlier one."""

    def reply(self, key: str, place: Place) -> str | None: ...

    def keep(self, key: str, place: Place, model: str, text: str) -> None: ...

    def adaptations(self, route: Route) -> frozenset[str]: ...

    def adapt(self, route: Route, adaptation: str) -> None: ...

    async def admit(self, pending: PendingCall) -> int:
        """Wait until the call may be sent, and enter it. Every entry must be settled."""

    def settle(self, entry: int, sent: CallResult) -> None: ...


class Ledger:
    def __init__(self, journal: Journal, settings: CallSettings) -> None:
        self.journal = journal
        self.meter = Meter()
        # A wave takes every call that is ready, and its provider does the pacing.
        self._limiter = None if settings.in_waves else Limiter(settings.concurrency)
        self._open: dict[int, tuple[PendingCall, Permit | None, float]] = {}
        earlier = journal.usage()
        self.answering = {row.model for row in earlier if row.good_replies}
        self.adapted = journal.adaptations()
        spent = sum((row.cost or 0) + row.unanswered_cost for row in earlier)
        self._spending = Spending(settings.max_cost, spent, resumes_calls=settings.in_waves)
        if not settings.in_waves and journal.has_batch_out():
            raise InputError(
                "A wave of this job is still out, and would be paid for twice. Run it with --batch or --batch-files, "
                "as before. To give that wave up, start again in a new folder (for generate, with --from)."
            )
        for row in earlier:
            self.meter.add(row.calls, row.input_tokens + row.output_tokens, row.cost)

    def reply(self, key: str, place: Place) -> str | None:
        text = self.journal.reply(key)
        self.meter.replies_by_user[place.user] += text is not None
        return text

    def keep(self, key: str, place: Place, model: str, text: str) -> None:
        self.journal.keep(key, place, model, text)

    def adaptations(self, route: Route) -> frozenset[str]:
        return self.adapted.get((route.model, route.endpoint), frozenset())

    def adapt(self, route: Route, adaptation: str) -> None:
        if adaptation not in self.adaptations(route):
            self.journal.adapt(route.model, route.endpoint, adaptation)
            self.adapted = self.journal.adaptations()
            self.meter.notices.append(f"{route.model} {ADAPTATIONS[adaptation]}.")

    async def admit(self, pending: PendingCall) -> int:
        if self._limiter is None:
            return self._opened(await self._enter_in_wave(pending), pending, None)
        permit = await self._limiter.acquire(pending.route, pending.priority, pending.most_tokens)
        try:
            return self._opened(await self._enter(pending), pending, permit)
        except BaseException:
            self._limiter.release(permit)
            raise

    def settle(self, entry: int, sent: CallResult) -> None:
        pending, permit, began = self._open.pop(entry)
        place, most = pending.place, pending.most_cost or 0
        tokens = sent.tokens.input + sent.tokens.output
        if self._limiter and permit:
            self._limiter.release(permit, used_tokens=tokens, throttled=sent.throttled)
        self._spending.settle(most, most if sent.outcome == "unanswered" else sent.cost or 0)
        self.meter.add(1, tokens, sent.cost)
        self.meter.in_flight_by_stage[place.stage] -= 1
        self.meter.trouble = sent.trouble
        with self.journal.transaction():
            self.journal.settle(entry, sent.outcome, sent.cost, sent.saving, time.monotonic() - began, sent.tokens)
            if sent.outcome == "good":
                self.journal.keep(pending.key, place, pending.route.model, sent.text)
                self.meter.fresh_replies += 1
                self.meter.replies_by_user[place.user] += 1

    async def _enter(self, pending: PendingCall) -> int:
        await self._spending.reserve(pending.most_cost or 0)
        return self.journal.reserve(pending.key, pending.place.stage, pending.route.model, pending.most_cost)

    async def _enter_in_wave(self, pending: PendingCall) -> int:
        """A try that an earlier process entered keeps its entry, so that it is neither sent nor counted twice."""
        if found := self.journal.entered(pending.key, pending.attempt):
            entry, counted = found
            self._spending.take_over(counted, pending.most_cost or 0)
            self.meter.calls -= 1
            return entry
        await self._spending.reserve(pending.most_cost or 0)
        stage, model = pending.place.stage, pending.route.model
        return self.journal.enter_in_wave(pending.key, pending.attempt, stage, model, pending.most_cost)

    def _opened(self, entry: int, pending: PendingCall, permit: Permit | None) -> int:
        self._open[entry] = (pending, permit, time.monotonic())
        self.meter.in_flight_by_stage[pending.place.stage] += 1
        return entry
