"""Decides which waiting call is sent next, and how many each model can take at once."""

import asyncio
import heapq
import itertools
import math
import time
from dataclasses import dataclass, field

_FIRST_LIMIT = 16
_BACK_OFF = 0.85
# Near the level at which it was last refused, a model gains one slot for this many rounds of answers.
_CAREFUL_ROUNDS = 3


@dataclass(frozen=True)
class Route:
    """One model at one endpoint, with the limits that the user gave for it."""

    model: str
    endpoint: str
    """A digest, since a journal holds no address."""
    requests_per_minute: float | None
    tokens_per_minute: float | None


@dataclass
class _Lane:
    route: Route
    limit: float
    refused_at: float = math.inf
    backoffs: int = 0
    in_flight: int = 0
    next_request: float = 0
    next_tokens: float = 0
    waiting: list[tuple[float, int, int, "asyncio.Future[Permit]"]] = field(default_factory=list)

    @property
    def opens(self) -> float:
        return max(self.next_request, self.next_tokens)

    def spend(self, requests: int, tokens: int, now: float) -> None:
        """Limits a minute are kept by even spacing, since providers also enforce them over seconds."""
        if requests and self.route.requests_per_minute:
            self.next_request = max(self.next_request, now) + 60 / self.route.requests_per_minute
        if self.route.tokens_per_minute:
            self.next_tokens = max(self.next_tokens, now) + 60 * tokens / self.route.tokens_per_minute


@dataclass(frozen=True)
class Permit:
    lane: _Lane
    backoffs: int
    tokens: int


class Limiter:
    def __init__(self, concurrency: int) -> None:
        self._most = self._free = concurrency
        self._lanes: dict[Route, _Lane] = {}
        self._arrivals = itertools.count()
        self._timer: asyncio.TimerHandle | None = None

    async def acquire(self, route: Route, priority: float, tokens: int) -> Permit:
        """Lower priorities go first. `tokens` is the most that the call may use."""
        if route not in self._lanes:
            self._lanes[route] = _Lane(route, min(_FIRST_LIMIT, self._most))
        granted: asyncio.Future[Permit] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._lanes[route].waiting, (priority, next(self._arrivals), tokens, granted))
        self._dispatch()
        try:
            return await granted
        except asyncio.CancelledError:
            if granted.done() and not granted.cancelled():
                self.release(granted.result())
            raise

    def release(self, permit: Permit, *, used_tokens: int = 0, throttled: bool = False) -> None:
        lane = permit.lane
        if throttled:
            if permit.backoffs == lane.backoffs:  # the other refusals of one burst were sent under the old limit
                lane.refused_at = min(lane.limit, lane.in_flight)
                lane.limit = max(1, lane.refused_at * _BACK_OFF)
                lane.backoffs += 1
        elif used_tokens and lane.in_flight >= int(lane.limit):
            careful = lane.refused_at < math.inf and lane.limit < lane.refused_at + 2
            lane.limit = min(self._most, lane.limit + (1 / (_CAREFUL_ROUNDS * lane.limit) if careful else 1))
        lane.spend(0, used_tokens - permit.tokens, time.monotonic())
        lane.in_flight -= 1
        self._free += 1
        # Not at once: the caller's next call may be the most urgent, and has yet to arrive.
        asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        now = time.monotonic()
        while self._free and (lanes := [n for n in self._lanes.values() if n.waiting and n.in_flight < int(n.limit)]):
            if not (ready := [lane for lane in lanes if lane.opens <= now]):
                if self._timer:
                    self._timer.cancel()
                self._timer = asyncio.get_running_loop().call_later(min(n.opens for n in lanes) - now, self._dispatch)
                return
            lane = min(ready, key=lambda lane: lane.waiting[0][:2])
            _, _, tokens, granted = heapq.heappop(lane.waiting)
            if not granted.cancelled():
                lane.spend(1, tokens, now)
                lane.in_flight += 1
                self._free -= 1
                granted.set_result(Permit(lane, lane.backoffs, tokens))
