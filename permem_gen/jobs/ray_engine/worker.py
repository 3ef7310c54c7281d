"""A worker. It needs no disk: it is sent a user's journalled replies, and asks the driver before each call."""

import asyncio
import itertools
import os
from collections.abc import Awaitable, Callable
from typing import Any

from permem_gen.core.errors import PermemError
from permem_gen.llm.client import Client
from permem_gen.llm.gateway import Gateway
from permem_gen.llm.journal import Place
from permem_gen.llm.ledger import CallResult, PendingCall
from permem_gen.llm.limiter import Route
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings

Letter = tuple[Any, ...]
Adapted = dict[tuple[str, str], frozenset[str]]


class RemoteLedger:
    """The driver cannot be called, so it collects letters, in order, and answers those that ask for something."""

    def __init__(self, answering: set[str], adapted: Adapted) -> None:
        self.answering, self._adapted = answering, adapted
        self.replies: dict[str, dict[str, str]] = {}
        """By user and key."""
        self.letters: list[Letter] = []
        self.written = asyncio.Event()
        self.asked: dict[int, asyncio.Future[int]] = {}
        self._numbers = itertools.count()
        self._pending: dict[int, PendingCall] = {}

    def reply(self, key: str, place: Place) -> str | None:
        if (text := self.replies[place.user].get(key)) is not None:
            self.write("reply", key, place)  # it may have come from an earlier run, and the driver copies those
        return text

    def keep(self, key: str, place: Place, model: str, text: str) -> None:
        self.replies[place.user][key] = text
        self.write("keep", key, place, model, text)

    def adaptations(self, route: Route) -> frozenset[str]:
        return self._adapted.get((route.model, route.endpoint), frozenset())

    def adapt(self, route: Route, adaptation: str) -> None:
        self._adapted[route.model, route.endpoint] = self.adaptations(route) | {adaptation}
        self.write("adapt", route, adaptation)

    async def admit(self, pending: PendingCall) -> int:
        number = next(self._numbers)
        answer = self.asked[number] = asyncio.get_running_loop().create_future()
        self.write("admit", number, pending)
        entry: int = await answer
        self._pending[entry] = pending
        return entry

    def settle(self, entry: int, sent: CallResult) -> None:
        pending = self._pending.pop(entry)
        if sent.outcome == "good":
            self.replies[pending.place.user][pending.key] = sent.text
        self.write("settle", entry, sent)

    def write(self, *letter: Any) -> None:
        self.letters.append(letter)
        self.written.set()


class Worker:
    def __init__(
        self,
        settings: CallSettings,
        prompts: Prompts,
        environment: dict[str, str],
        answering: set[str],
        adapted: Adapted,
    ) -> None:
        os.environ.update(environment)
        self._prompts, self._seed = prompts, settings.seed
        self._ledger = RemoteLedger(answering, adapted)
        self._gateway = Gateway(self._ledger, settings, RoleModels(settings, []))
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(
        self, user: str, rank: int, work: Callable[[Client], Awaitable[Any]], replies: dict[str, str]
    ) -> None:
        self._ledger.replies[user] = replies
        task = asyncio.create_task(
            self._work(work, Client(self._gateway, self._prompts, self._seed, user, "judge", rank=rank))
        )
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def collect(self) -> list[Letter]:
        await self._ledger.written.wait()
        self._ledger.written.clear()
        letters, self._ledger.letters = self._ledger.letters, []
        return letters

    async def answer(self, answers: list[tuple[int, int | PermemError]]) -> None:
        for number, entry in answers:
            if not (asked := self._ledger.asked.pop(number)).cancelled():
                asked.set_exception(entry) if isinstance(entry, PermemError) else asked.set_result(entry)
            elif isinstance(entry, int):
                self._ledger.write("settle", entry, CallResult("refused", 0.0))

    async def _work(self, work: Callable[[Client], Awaitable[Any]], client: Client) -> None:
        """The result is a letter too, so that it arrives after all that it was made from."""
        try:
            self._ledger.write("done", client.user, await work(client))
        except Exception as error:  # the driver raises it
            self._ledger.write("done", client.user, error)
        del self._ledger.replies[client.user]
