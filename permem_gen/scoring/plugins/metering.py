"""Notes the time and the model calls that each step of a system takes."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal, TypeVar

from permem_gen.core.records import Record
from permem_gen.llm.backend import Request
from permem_gen.llm.gateway import ModelAccess, call_key
from permem_gen.llm.journal import Place, call_id
from permem_gen.llm.model import Model

T = TypeVar("T")
StepKind = Literal["write", "search", "other"]


class Step(Record):
    kind: StepKind
    seconds: float
    """The system's own, without its waits for the model."""
    calls: list[str]
    """Their ids in the journal, which has their tokens, cost and time."""
    embedded: int


class SystemMeter:
    """Stands between a system and the gateway. A call made on a plugin's own loop is carried over to the job's."""

    def __init__(self, gateway: ModelAccess) -> None:
        self.role_models = gateway.role_models
        self.recall, self.note = gateway.recall, gateway.note
        self.steps: list[Step] = []
        self.seconds = 0.0
        self.embedded = 0
        self._gateway, self._loop = gateway, asyncio.get_running_loop()
        self._calls: list[str] = []
        self._in_flight = 0
        self._waited = self._waiting_since = 0.0

    def is_waiting(self) -> bool:
        return self._in_flight > 0

    def clock(self) -> float:
        """It stands still while a call is out, since a rate limit or a batch is no fault of the system's."""
        return (self._waiting_since if self._in_flight else time.monotonic()) - self._waited

    def end_step(self, kind: StepKind) -> None:
        """All that has happened since the last one ended."""
        if kind != "other" or self._calls or self.embedded:
            self.steps.append(
                Step(kind=kind, seconds=round(self.seconds, 6), calls=self._calls, embedded=self.embedded)
            )
        self.seconds, self._calls, self.embedded = 0.0, [], 0

    async def call(
        self, model: Model, place: Place, request: Request, read: Callable[[str], T], priority: float = 0
    ) -> T:
        if asyncio.get_running_loop() is not self._loop:
            call = self.call(model, place, request, read, priority)
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._loop))
        self._calls.append(call_id(call_key(model, place, request)))
        if not self._in_flight:
            self._waiting_since = time.monotonic()
        self._in_flight += 1
        try:
            return await self._gateway.call(model, place, request, read, priority)
        finally:
            self._in_flight -= 1
            if not self._in_flight:
                self._waited += time.monotonic() - self._waiting_since
