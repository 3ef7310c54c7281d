"""Tells when every task of a job is waiting on a call, which is when a wave can be closed."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from anyio import wait_all_tasks_blocked

T = TypeVar("T")
_LOOK_EVERY = 0.01


class CountedThreads(ThreadPoolExecutor):
    """A task that waits for work in these threads is not waiting on a call, and may yet make one."""

    def __init__(self, max_workers: int | None = None) -> None:
        super().__init__(max_workers)
        self.waiting_on_a_call = False
        """To be set by work that makes a call itself, and blocks until the reply."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future = super().submit(work, *arguments, **options)
        _WORKING[future] = self, asyncio.get_running_loop()
        future.add_done_callback(_WORKING.pop)
        return future


_WORKING: dict[Future[Any], tuple[CountedThreads, asyncio.AbstractEventLoop]] = {}


async def all_waiting() -> None:
    """It looks twice, since a result may be on its way from one task or thread to another."""
    idle_looks, here = 0, asyncio.get_running_loop()
    while idle_looks < 2:
        await asyncio.sleep(_LOOK_EVERY)
        working = any(loop is here and not threads.waiting_on_a_call for threads, loop in list(_WORKING.values()))
        idle_looks = 0 if working else idle_looks + 1
        await wait_all_tasks_blocked()
