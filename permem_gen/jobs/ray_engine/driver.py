"""The driver: it owns the journal, the cap and the limiter, and gives a lost worker's users to the others."""

import asyncio
import itertools
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar, get_args

from permem_gen.core.errors import PermemError
from permem_gen.jobs.ray_engine.cluster import connected
from permem_gen.jobs.ray_engine.worker import Letter, Worker
from permem_gen.llm.client import Client
from permem_gen.llm.ledger import CallResult, Ledger, PendingCall
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings, Role

T = TypeVar("T")

_CALLS_IN_FLIGHT_PER_WORKER = 64
_LOSSES_OF_ONE_USER = 3
_CONNECTION = ("API_KEY", "API_BASE", "BASE_URL", "API_VERSION")


class _Lost(Exception):
    pass


class _Link:
    """One worker, as the driver sees it."""

    def __init__(self, actor: Any, ledger: Ledger) -> None:
        self.actor, self._ledger = actor, ledger
        self.users: dict[str, asyncio.Future[Any]] = {}
        self._entries: set[int] = set()
        self._admissions: set[asyncio.Task[None]] = set()
        self._answers: list[tuple[int, int | PermemError]] = []
        self.listener = asyncio.create_task(self._listen())

    async def _listen(self) -> None:
        from ray.exceptions import RayError

        ending: Exception = _Lost()
        try:
            while True:
                for letter in await self.actor.collect.remote():
                    self._read(letter)
        except RayError as error:
            ending = _Lost(str(error).strip().rpartition("\n")[2])
        except Exception as error:  # such as a full disk; it is the waiting users' to raise
            ending = error
        finally:
            for task in self._admissions:
                task.cancel()
            for result in self.users.values():
                if not result.done():
                    result.set_exception(ending)
            for entry in self._entries:
                self._ledger.settle(entry, CallResult(cost=0.0))

    def _read(self, letter: Letter) -> None:
        match letter:
            case ("admit", number, pending):
                task = asyncio.create_task(self._admit(number, pending))
                self._admissions.add(task)
                task.add_done_callback(self._admissions.discard)
            case ("settle", entry, sent):
                self._entries.remove(entry)
                self._ledger.settle(entry, sent)
            case ("reply", key, place):
                self._ledger.reply(key, place)
            case ("keep", *kept):
                self._ledger.keep(*kept)
            case ("adapt", route, adaptation):
                self._ledger.adapt(route, adaptation)
            case ("done", user, outcome):
                if not (result := self.users.pop(user)).done():
                    result.set_exception(outcome) if isinstance(outcome, Exception) else result.set_result(outcome)

    async def _admit(self, number: int, pending: PendingCall) -> None:
        try:
            entry = await self._ledger.admit(pending)
        except PermemError as error:
            self._answers.append((number, error))
        else:
            self._entries.add(entry)
            self._answers.append((number, entry))
        await asyncio.sleep(0)  # answers that are ready together travel together
        if answers := self._answers:
            self._answers = []
            self.actor.answer.remote(answers)


class RayEngine:
    def __init__(self, ledger: Ledger, workers: int, spawn: Callable[[], Any]) -> None:
        self._ledger, self._workers, self._spawn = ledger, workers, spawn
        self.meter = ledger.meter
        self.links: list[_Link] = []

    def users_at_once(self, enough: int) -> int:
        return max(enough, self._workers)

    async def run(self, user: str, rank: int, work: Callable[[Client], Awaitable[T]]) -> T:
        for _ in range(_LOSSES_OF_ONE_USER):
            link = self._least_busy()
            result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
            link.users[user] = result
            link.actor.start.remote(user, rank, work, self._ledger.journal.replies_of(user))
            try:
                return await result
            except _Lost as lost:
                cause = lost
        raise PermemError(
            f"Ray lost {_LOSSES_OF_ONE_USER} workers in a row ({cause}). Check that every node has this version of "
            "permem-gen and enough memory, then run the same command again."
        )

    def _least_busy(self) -> _Link:
        self.links = [link for link in self.links if not link.listener.done()]
        if len(self.links) < self._workers and all(link.users for link in self.links):
            self.links.append(_Link(self._spawn(), self._ledger))
        return min(self.links, key=lambda link: len(link.users))


@asynccontextmanager
async def ray_engine(ledger: Ledger, settings: CallSettings, prompts: Prompts) -> AsyncIterator[RayEngine]:
    with connected():
        import ray
        from ray import cloudpickle
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        for name, module in list(sys.modules.items()):
            if name.startswith("permem_gen_plugin_"):  # given as a file, which the workers do not have
                cloudpickle.register_pickle_by_value(module)  # type: ignore[no-untyped-call]
        cores = _cores_by_node()
        workers = min(sum(cores.values()), max(2, len(cores), settings.concurrency // _CALLS_IN_FLIGHT_PER_WORKER))
        # A worker reserves no core, or the replacement for one on a lost node could wait for ever.
        actor: Any = ray.remote(num_cpus=0)(Worker)
        turns = itertools.count()

        def spawn() -> Any:
            nodes = sorted(_cores_by_node())
            # Ray treats a soft preference as none at all for an actor that reserves nothing.
            place = NodeAffinitySchedulingStrategy(nodes[next(turns) % len(nodes)], soft=False)
            arguments = settings, prompts, _environment(settings), ledger.answering, ledger.adapted
            return actor.options(scheduling_strategy=place).remote(*arguments)

        engine = RayEngine(ledger, workers, spawn)
        try:
            yield engine
        finally:
            for link in engine.links:
                link.listener.cancel()
                await asyncio.wait([link.listener])
                ray.kill(link.actor)


def _cores_by_node() -> dict[str, int]:
    """The living nodes that take work; a head node often offers no core. Ray's own total lags behind new nodes."""
    import ray

    alive = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    cores = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in alive}
    return {node: count for node, count in cores.items() if count} or dict.fromkeys(cores, 1)


def _environment(settings: CallSettings) -> dict[str, str]:
    """The keys and endpoints of the job's own models, and no other secret. They travel as arguments, unlogged."""
    models = [own for role in get_args(Role) for own in settings.models_for(role)]
    providers = {own.model.partition("/")[0].upper() if "/" in own.model else "OPENAI" for own in models}
    names = {f"{provider}_{name}" for provider in providers for name in _CONNECTION}
    return {name: os.environ[name] for name in names | {own.api_key_env for own in models} if name in os.environ}
