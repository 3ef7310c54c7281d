"""Where a job's users are run, and the one way to open a journal and a gateway for it."""

import asyncio
import sys
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.llm.batch.files import FileTransport
from permem_gen.llm.batch.waves import BatchTransport, Waves
from permem_gen.llm.client import Client
from permem_gen.llm.gateway import Gateway
from permem_gen.llm.journal import Journal
from permem_gen.llm.ledger import Ledger, Meter
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings

T = TypeVar("T")


class Engine(Protocol):
    @property
    def meter(self) -> Meter: ...

    def users_at_once(self, enough: int) -> int:
        """How many users to work on, where `enough` would keep every slot busy."""

    async def run(self, user: str, rank: int, work: Callable[[Client], Awaitable[T]]) -> T:
        """Do one user's work. `rank` is their place in the queue."""


@dataclass(frozen=True)
class Setup:
    """What any engine needs to make a client."""

    settings: CallSettings
    role_models: RoleModels
    prompts: Prompts


@dataclass(frozen=True)
class LocalEngine:
    gateway: Gateway
    meter: Meter
    setup: Setup

    def client(self, user: str, rank: int = 0) -> Client:
        return Client(self.gateway, self.setup.prompts, self.setup.settings.seed, user, "judge", rank=rank)

    def users_at_once(self, enough: int) -> int:
        return sys.maxsize if self.setup.settings.in_waves else enough  # each wave may take a day

    async def run(self, user: str, rank: int, work: Callable[[Client], Awaitable[T]]) -> T:
        return await work(self.client(user, rank))


async def in_order(steps: Iterable[Coroutine[Any, Any, T]], at_once: int, take: Callable[[T], None]) -> None:
    """Run a few steps at a time, and take their results in order. `steps` are made only as they are needed."""
    window: deque[asyncio.Task[T]] = deque()
    try:
        async with asyncio.TaskGroup() as group:
            for step in steps:
                window.append(group.create_task(step))
                if len(window) >= at_once:
                    take(await window.popleft())
            while window:
                take(await window.popleft())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


@asynccontextmanager
async def open_engine(journal: Journal, setup: Setup) -> AsyncIterator[Engine]:
    """It closes the journal when it ends."""
    settings = setup.settings
    if settings.engine == "local":
        async with open_locally(journal, setup) as engine:
            yield engine
        return
    from permem_gen.jobs.ray_engine.driver import ray_engine

    with closing(journal):
        if settings.in_waves:
            raise InputError("A job in waves does next to no work itself, so leave out --engine ray.")
        async with ray_engine(Ledger(journal, settings), settings, setup.prompts) as spread:
            yield spread


@asynccontextmanager
async def open_locally(journal: Journal, setup: Setup) -> AsyncIterator[LocalEngine]:
    settings, role_models = setup.settings, setup.role_models
    async with AsyncExitStack() as stack:
        stack.callback(journal.close)
        stack.push_async_callback(role_models.close)
        waves = Waves(journal, _transport(journal, setup), role_models.redactor) if settings.in_waves else None
        if waves:
            stack.push_async_callback(waves.close)
        ledger = Ledger(journal, settings)
        yield LocalEngine(Gateway(ledger, settings, role_models, waves), ledger.meter, setup)


def _transport(journal: Journal, setup: Setup) -> BatchTransport:
    if setup.settings.batch_files:
        return FileTransport(typed_path(setup.settings.batch_files))
    from permem_gen.llm.batch.api import ApiTransport

    return ApiTransport(journal, setup.settings, setup.role_models.redactor)
