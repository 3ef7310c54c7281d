"""The language models that a user named to teach and to reward, as blocking code reaches them."""

from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anyio.from_thread import BlockingPortal

from permem_gen.core.errors import CallFailed
from permem_gen.llm.client import Client, together
from permem_gen.scoring.results import UserFailure

T = TypeVar("T")


@dataclass(frozen=True)
class NamedModels:
    portal: BlockingPortal
    client_for: Callable[[str], Client] | None
    record: Callable[[list[UserFailure]], None]
    teaches: bool = False
    """Whether a `memory` model was named. If not, the reference memories are the teacher."""
    rewards: bool = False
    """Whether an `answerer` or a `judge` was. If not, rewards come from the reference memories and their probes."""
    place: str = ""
    _failures: list[UserFailure] = field(default_factory=list)

    def teacher(self, user: str) -> Client | None:
        return self.client_for(user).playing("memory").in_stage("teacher") if self.client_for and self.teaches else None

    def judge(self, user: str) -> Client | None:
        return self.client_for(user).in_stage("reward").at(self.place) if self.client_for and self.rewards else None

    def run(self, steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
        """At once, on the gateway's loop."""
        future: Future[list[T]] = self.portal.start_task_soon(together, list(steps))
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C it would go on spending
            if self._failures:
                self.record(self._failures)
                self._failures.clear()

    async def attempt(self, user: str, what: str, step: Coroutine[Any, Any, T]) -> T | None:
        """What a failed call would have taught or rewarded is left out, and put on record."""
        try:
            return await step
        except CallFailed as error:
            self._failures.append(UserFailure(user=user, what=what, kind=error.kind, message=str(error)))
            return None
