"""Tells when every task of a job is waiting on a call, which is when a wave can be closed."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from anyio import wait_all_tasks_blocked

T = TypeVar("T")
_LOOK_EVERY = 0.01


# A task that waits for work in another thread is not waiting on a call, and may yet make one.
_ELSEWHERE: dict[Future[Any], tuple[asyncio.AbstractEventLoop, Callable[[], bool]]] = {}


def count_as_working(work: Future[Any], *, unless: Callable[[], bool] = lambda: False) -> None:
    """Until it is done. `unless` tells when the work is itself waiting on a call."""
    _ELSEWHERE[work] = asyncio.get_running_loop(), unless
    work.add_done_callback(_ELSEWHERE.pop)


class CountedThreads(ThreadPoolExecutor):
    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        count_as_working(future := super().submit(work, *arguments, **options))
        return future


async def all_waiting() -> None:
    """It looks twice, since a result may be on its way from one task or thread to another."""
    idle_looks, here = 0, asyncio.get_running_loop()
    while idle_looks < 2:
        await asyncio.sleep(_LOOK_EVERY)
        working = any(loop is here and not waits() for loop, waits in list(_ELSEWHERE.values()))
        idle_looks = 0 if working else idle_looks + 1
        await wait_all_tasks_blocked()
