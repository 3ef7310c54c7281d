"""Threads for code that may block for ever. They are daemons, so that a stuck one cannot keep the process alive."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from queue import SimpleQueue
from typing import Any


class PlainThread:
    """Runs functions that raise nothing, one after another. It starts at the first."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def submit(self, work: Callable[[], Any]) -> Future[Any]:
        if self._thread.ident is None:
            self._thread.start()
        future: Future[Any] = Future()
        self._queue.put((future, work))
        return future

    def stop(self) -> None:
        self._queue.put(None)

    def _work(self) -> None:
        for future, work in iter(self._queue.get, None):
            result = None if future.cancelled() else work()
            with contextlib.suppress(InvalidStateError):  # the caller has given up
                future.set_result(result)


# One for each module, since its classes may share a client that is bound to a loop.
_LOOPS: dict[str, asyncio.AbstractEventLoop] = {}


def loop_for(module: str) -> asyncio.AbstractEventLoop:
    if module not in _LOOPS:
        _LOOPS[module] = asyncio.new_event_loop()
        threading.Thread(target=_run, args=[_LOOPS[module]], daemon=True).start()
    return _LOOPS[module]


def abandon_loop(module: str) -> None:
    """It may be blocked, so later instances get a new one."""
    _LOOPS.pop(module, None)


def _run(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        with contextlib.suppress(SystemExit, KeyboardInterrupt):  # from a task that a plugin started
            loop.run_forever()
