"""What the jobs that score something share: an output folder with a journal, and a gateway."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from itertools import count
from pathlib import Path

from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.files import JOURNAL, locked
from permem_gen.jobs.engine import Setup, open_locally
from permem_gen.jobs.progress import showing
from permem_gen.llm.client import Client
from permem_gen.llm.journal import Journal
from permem_gen.llm.ledger import Meter
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings

Outlook = Callable[[Meter], tuple[str, float | None]]


@contextmanager
def output_folder(out: str | os.PathLike[str]) -> Iterator[Path]:
    folder = typed_path(out)
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    if RunFolder(folder).manifest_file.exists():
        raise InputError(f"{folder} is a benchmark. Give --out a folder of its own, such as {folder / 'results'}.")
    with locked(folder):
        yield folder


@asynccontextmanager
async def calling(
    folder: Path, settings: CallSettings, role_models: RoleModels, prompts: Prompts, outlook: Outlook | None
) -> AsyncIterator[Callable[[str], Client]]:
    """Yields a way to make each user's client. With an `outlook`, progress is shown."""
    async with (
        open_locally(Journal(folder / JOURNAL), Setup(settings, role_models, prompts, settings.seed)) as engine,
        showing(engine.meter, lambda: outlook(engine.meter)) if outlook else nullcontext(),
    ):
        yield engine.client


def set_aside(folder: Path, names: Iterable[str]) -> Path | None:
    """Move earlier results into a folder of their own, so that new ones overwrite nothing."""
    if not (present := [folder / name for name in names if (folder / name).exists()]):
        return None
    place = next(path for number in count(1) if not (path := folder / "earlier" / str(number)).exists())
    place.mkdir(parents=True)
    for path in present:
        path.rename(place / path.name)
    return place
