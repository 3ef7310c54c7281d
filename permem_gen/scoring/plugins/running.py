"""Runs one instance of a plugin, plain or async. An exception or a hang costs only its own score."""

import asyncio
import inspect
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import CallFailed, PermemError
from permem_gen.llm.client import Client
from permem_gen.llm.waiting import count_as_working
from permem_gen.scoring.endpoint.server import Endpoint
from permem_gen.scoring.plugins.finding import Plugin, described
from permem_gen.scoring.plugins.metering import SystemMeter
from permem_gen.scoring.plugins.threads import PlainThread, abandon_loop, loop_for
from permem_gen.scoring.protocol import Tools

_MAIN_METHODS = ("write", "decide", "decide_all", "keeps")
_SECONDS_TO_CLOSE_AFTER_A_STOP = 2


@dataclass(frozen=True)
class _Raised:
    """Carried as a value, since a future cannot carry `StopIteration` or `SystemExit`."""

    error: BaseException


class Running:
    """Its plain methods share a thread of their own, so that they may block, or hold a SQLite file."""

    def __init__(self, plugin: Plugin, meter: SystemMeter, timeout: float, endpoint: Endpoint | None = None) -> None:
        self.name = plugin.name
        self.instance: Any = None
        self.meter, self._timeout = meter, timeout
        self._foreign, self._module, self._endpoint = plugin.foreign, plugin.cls.__module__, endpoint
        self._thread = PlainThread()
        self._turn = asyncio.Lock()  # so that time in the thread's queue does not count
        self._loop: asyncio.AbstractEventLoop | None = None
        self._stuck: CallFailed | None = None

    def has(self, method: str) -> bool:
        return hasattr(self.instance, method)

    async def call(self, method: str, *arguments: Any) -> Any:
        function = getattr(self.instance, method)
        return await self.run(method, partial(function, *arguments), on_a_loop=inspect.iscoroutinefunction(function))

    async def run(self, what: str, work: Callable[[], Any], *, on_a_loop: bool) -> Any:
        began = self.meter.clock()
        if not on_a_loop:
            async with self._turn:
                result = await self._in_time(what, self._thread.submit(partial(_caught, work)))
        elif self._foreign:
            self._loop = self._loop or loop_for(self._module)
            result = await self._in_time(what, asyncio.run_coroutine_threadsafe(_awaited(work), self._loop))
        else:
            result = await _awaited(work, Exception)
        self.meter.seconds += self.meter.clock() - began
        # Libraries wrap or swallow their client's errors, and would go on as if there were nothing to remember.
        if self._endpoint and (error := self._endpoint.take_error()):
            raise error
        if not isinstance(result, _Raised):
            return result
        if isinstance(result.error, PermemError):
            raise result.error
        message = f"{self.name} raised {described(result.error)}"
        raise CallFailed("plugin_error", self.meter.role_models.redactor.error(self._without_token(message)))

    def stop(self) -> None:
        self._thread.stop()

    async def _in_time(self, what: str, work: Future[Any]) -> Any:
        count_as_working(work, unless=self.meter.is_waiting)
        done, deadline = asyncio.wrap_future(work), self.meter.clock() + self._timeout
        try:
            if not self._foreign:
                return await done
            while not (done.done() or self._stuck) and (left := deadline - self.meter.clock()) > 0:
                await asyncio.wait([done], timeout=max(left, 0.05))
            if done.done():
                return done.result()
        finally:
            done.cancel()
        abandon_loop(self._module)
        shared = " Any async class of its file can cause this, by blocking their event loop." if self._loop else ""
        self._stuck = self._stuck or CallFailed(
            "plugin_timeout",
            f"{self.name}.{what} did not return within {self._timeout:g} s. Mend it, or raise --plugin-timeout."
            + shared,
        )
        raise self._stuck

    def _without_token(self, text: str) -> str:
        return text.replace(self._endpoint.token, "[token]") if self._endpoint else text


@dataclass(frozen=True)
class Launcher:
    """What every instance of a job is started with."""

    embedder: Embedder
    timeout: float

    @asynccontextmanager
    async def start(self, plugin: Plugin, client: Client, meter: SystemMeter, **budgets: Any) -> AsyncIterator[Running]:
        client = replace(client, gateway=meter)
        async with aclosing(Endpoint(client, self.embedder, meter)) as endpoint:
            running = Running(plugin, meter, self.timeout, endpoint)
            tools = Tools(f"permem-{uuid.uuid4().hex}", client, self.embedder, plugin.argument, endpoint, **budgets)
            make = partial(plugin.cls, *([tools] if plugin.wants_tools else []), **plugin.parameters)
            is_async = any(inspect.iscoroutinefunction(getattr(plugin.cls, name, None)) for name in _MAIN_METHODS)
            try:
                running.instance = await running.run("__init__", make, on_a_loop=is_async)
                yield running
            except BaseException:
                with suppress(PermemError, TimeoutError):
                    await asyncio.wait_for(_close(running), _SECONDS_TO_CLOSE_AFTER_A_STOP)
                raise
            else:
                await _close(running)
            finally:
                running.stop()


async def _close(running: Running) -> None:
    if running.has("close"):
        await running.call("close")


def verdicts_from(name: str, given: Any, count: int, each: str) -> list[bool]:
    whole = isinstance(given, list | tuple | np.ndarray) and len(given) == count
    if not whole or not set(map(type, given)) <= {bool, np.bool_}:
        raise CallFailed("plugin_error", f"{name} must return True or False for each {each}.")
    return list(map(bool, given))


def _caught(work: Callable[[], Any], kinds: type[BaseException] = BaseException) -> Any:
    try:
        result = work()
        return list(result) if isinstance(result, Iterator) else result
    except kinds as error:
        return _Raised(error)


async def _awaited(work: Callable[[], Any], kinds: type[BaseException] = BaseException) -> Any:
    result = _caught(work, kinds)
    try:
        return await result if inspect.isawaitable(result) else result
    except kinds as error:
        return _Raised(error)
