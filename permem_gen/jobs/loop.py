"""Runs an async job from ordinary code, in a script or in a notebook."""

import asyncio
import gc
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from permem_gen.llm.waiting import CountedThreads

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop

T = TypeVar("T")


# Each call makes hundreds of short-lived objects. At Python's default, collecting them takes a tenth of the time.
# The older generations follow closely, so that the garbage of finished users does not pile up.
_COLLECT_AFTER = (50_000, 2, 2)


def run_to_end(job: Coroutine[Any, Any, T]) -> T:
    thresholds = gc.get_threshold()
    gc.set_threshold(*_COLLECT_AFTER)
    try:
        if _inside_a_loop():
            return _in_a_thread(job)
        with asyncio.Runner(loop_factory=_new_loop) as runner:
            return runner.run(job)
    finally:
        gc.set_threshold(*thresholds)


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = new_event_loop()
    loop.set_default_executor(CountedThreads())
    return loop


def _in_a_thread(job: Coroutine[Any, Any, T]) -> T:
    loop = _new_loop()
    task = loop.create_task(job)
    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(loop.run_until_complete, task)
        try:
            return ended.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)  # or it would go on spending, unseen
            raise
        finally:
            thread.submit(loop.close)


def _inside_a_loop() -> bool:
    try:
        return asyncio.get_running_loop() is not None
    except RuntimeError:
        return False
