"""A resumable job: a folder with a journal, the models that it calls, its estimate and its progress."""

import datetime
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.files import JOURNAL, locked, write_record
from permem_gen.core.records import Record
from permem_gen.jobs.engine import Engine, LocalEngine, Setup, open_engine, open_locally
from permem_gen.jobs.estimate import Rehearse, forecast
from permem_gen.jobs.estimate_text import Forecast
from permem_gen.jobs.loop import run_to_end
from permem_gen.jobs.progress import Outlook, Progress
from permem_gen.llm.catalogue import retirement_warning
from permem_gen.llm.journal import Journal, read_usage
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.rehearsal import StandInModel
from permem_gen.llm.settings import CallSettings, Role
from permem_gen.llm.usage import Usage

T = TypeVar("T")


class Job:
    """Making one checks its models' names, keys and prices, and writes nothing.

    A `dry_run` job needs no key, and can only `forecast`. Replies in the `earlier` journals are reused.
    """

    def __init__(
        self,
        out: PathLike,
        settings: CallSettings,
        roles: Iterable[Role],
        prompts: Prompts,
        *,
        dry_run: bool = False,
        progress: bool = True,
        earlier: Sequence[Path] = (),
    ) -> None:
        self.folder = typed_path(out)
        self.role_models = RoleModels(settings, roles, StandInModel if dry_run else None)
        self.prompts = prompts
        self.progress = Progress(progress)
        self._setup, self._earlier = Setup(settings, self.role_models, prompts), earlier
        models = [model for role in self.role_models.opened.values() for model in role]
        for warning in dict.fromkeys(retirement_warning(model.settings, datetime.date.today()) for model in models):
            if warning:
                self.progress.say(warning)

    @contextmanager
    def claimed(self) -> Iterator[Path]:
        """Keep other processes out of a folder of results."""
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Give --out a folder.")
        if RunFolder(self.folder).manifest_file.exists():
            example = self.folder / "results"
            raise InputError(f"{self.folder} is a benchmark. Give --out a folder of its own, such as {example}.")
        with locked(self.folder):
            yield self.folder

    def run(self, work: Callable[[Engine], Awaitable[T]], outlook: Callable[[], Outlook]) -> T:
        """On the engine that the settings name."""
        return self._run(lambda: open_engine(self._journal(), self._setup), work, outlook)

    def run_here(self, work: Callable[[LocalEngine], Awaitable[T]], outlook: Callable[[], Outlook]) -> T:
        """For work that cannot be sent to another machine."""
        return self._run(self.local_engine, work, outlook)

    @asynccontextmanager
    async def local_engine(self) -> AsyncIterator[LocalEngine]:
        async with open_locally(self._journal(), self._setup) as engine:
            yield engine

    def users_done(self, user_ids: Sequence[str], done: int) -> Outlook:
        """For users who finish in order: each will need about as many replies as the finished ones did."""

        def replies_left() -> float | None:
            replies = [self.progress.meter.replies_by_user[user] for user in user_ids] if self.progress.meter else []
            return max(0, sum(replies[:done]) / done * len(replies) - sum(replies)) if done else None

        return Outlook(f"{done}/{len(user_ids)} users", replies_left)

    def forecast(self, users: int, rehearse: Rehearse, notes: Sequence[str] = ()) -> Forecast:
        """`rehearse` runs the job's first so many users."""
        return forecast(self._setup, [self.folder / JOURNAL, *self._earlier], users, rehearse, list(notes))

    def usage(self) -> list[Usage]:
        return read_usage(self.folder / JOURNAL)

    def models(self) -> dict[str, dict[str, Any]]:
        """Those opened so far, as an `Identity` has them."""
        opened = sorted(self.role_models.opened.items())
        return {role: {"model": models[0].name, **models[0].settings.sampling} for role, models in opened}

    def save(self, name: str, result: Record) -> None:
        self.set_aside([name])
        write_record(self.folder / name, result)

    def set_aside(self, names: Iterable[str]) -> Path | None:
        """Move earlier results into a folder of their own, so that new ones overwrite nothing."""
        if not (present := [self.folder / name for name in names if (self.folder / name).exists()]):
            return None
        place = next(path for number in count(1) if not (path := self.folder / "earlier" / str(number)).exists())
        place.mkdir(parents=True)
        for path in present:
            path.rename(place / path.name)
        return place

    def _journal(self) -> Journal:
        return Journal(self.folder / JOURNAL, self._earlier)

    def _run(self, opened: Callable[[], Any], work: Callable[[Any], Awaitable[T]], outlook: Callable[[], Outlook]) -> T:
        async def whole() -> T:
            async with opened() as engine:
                self.progress.meter, self.progress.outlook = engine.meter, outlook
                with self.progress.showing():
                    return await work(engine)

        return run_to_end(whole())
