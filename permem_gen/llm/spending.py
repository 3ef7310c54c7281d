"""The spending cap. A call is sent only if the most it can cost still fits."""

import asyncio

from permem_gen.core.errors import Unfinished
from permem_gen.llm.waiting import all_waiting


class Spending:
    def __init__(self, cap: float | None, spent: float, *, resumes_calls: bool = False) -> None:
        """With `resumes_calls`, part of `spent` may stand for calls that this process has yet to take over."""
        self._resumes_calls = resumes_calls
        self._taken_over: asyncio.Task[None] | None = None
        self._cap = cap
        self._spent = spent
        self._reserved = 0.0
        self._in_flight = 0
        self._settled = asyncio.Event()
        self._reached: Unfinished | None = None

    async def reserve(self, most: float) -> None:
        """Wait until `most` fits. The cap is reached only once nothing is in flight, so no paid reply is lost."""
        while self._cap is not None and not self._reached and self._spent + self._reserved + most > self._cap:
            if self._in_flight:
                self._settled.clear()
                await self._settled.wait()
            elif self._resumes_calls:
                self._taken_over = self._taken_over or asyncio.create_task(all_waiting())
                await asyncio.shield(self._taken_over)
                self._resumes_calls = False
            else:
                self._reached = Unfinished(
                    f"The spending cap of ${self._cap:g} is reached: ${self._spent:.4f} is spent, and the next call "
                    f"could cost ${most:.4f}. Run the same command with a higher --max-cost to continue."
                )
        if self._reached:
            raise self._reached
        self._reserved += most
        self._in_flight += 1

    def take_over(self, counted: float, most: float) -> None:
        """Reserve for a call that is already under way, and that `counted` of the spending stands for."""
        self._spent -= counted
        self._reserved += most
        self._in_flight += 1

    def settle(self, most: float, cost: float) -> None:
        self._reserved -= most
        self._spent += cost
        self._in_flight -= 1
        self._settled.set()
