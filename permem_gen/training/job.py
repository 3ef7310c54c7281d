"""Trains a memory system on a benchmark, into a trained folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from anyio.from_thread import start_blocking_portal

from permem_gen.benchmark.dataset import Benchmark, require_sessions
from permem_gen.benchmark.language import speaks_english
from permem_gen.benchmark.loading import Source, load
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.selection import scored_part
from permem_gen.benchmark.splits import kin
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import InputError, suggestion
from permem_gen.core.files import JOURNAL
from permem_gen.jobs.engine import Setup, open_locally
from permem_gen.jobs.folder import output_folder
from permem_gen.jobs.progress import status_line
from permem_gen.llm.journal import Journal, read_usage
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import Role
from permem_gen.training.course import Course
from permem_gen.training.curve import Curve, Log
from permem_gen.training.folder import CURVE, Training, model_folder
from permem_gen.training.manifest import Manifest, continued, described
from permem_gen.training.methods import METHODS, imported, require_extra
from permem_gen.training.models import digest_of
from permem_gen.training.progress import TrainingProgress
from permem_gen.training.settings import TrainSettings, train_settings
from permem_gen.training.turns import History
from permem_gen.training.tutor import Tutor


def train(
    method: str, bench: Source, out: PathLike, *, config: PathLike | None = None, progress: bool = True, **settings: Any
) -> Training:
    """Train a memory system, leaving users out. The same call again resumes. `settings` are the config file's keys."""
    if method not in METHODS:
        raise InputError(f"There is no memory system '{method}' to train. {suggestion(str(method), METHODS)}")
    require_extra(method)
    chosen = _settings(method, config, settings)
    benchmark = load(bench, cutoffs=chosen.cutoffs)
    users = _users(benchmark, chosen)
    setup = Setup(chosen, RoleModels(chosen, _roles(method, chosen)), _prompts(chosen), chosen.seed)
    wanted = described(method, benchmark, users, setup, chosen)
    with output_folder(out) as folder, status_line() if progress else nullcontext() as show:
        training = continued(wanted, folder)
        if training.finished:
            return training
        watcher = TrainingProgress(show, training.notes)
        for note in _cautions(method, benchmark, users[0]):
            watcher.note(note)
        manifest = Manifest(folder, training, watcher)
        with _tutor(folder, setup, watcher, manifest) as tutor:
            return _train(manifest, users, chosen, tutor, watcher)


def _train(
    manifest: Manifest, users: list[User], settings: TrainSettings, tutor: Tutor, watcher: TrainingProgress
) -> Training:
    folder, training = manifest.folder, manifest.update()
    curve = Curve(folder / CURVE)
    already_read: dict[str, History] = {}
    for number, split in enumerate(training.splits, 1):
        course = Course(
            users=[user for user in users if user.id not in split.left_out],
            left_out=[user for user in users if user.id in split.left_out],
            settings=settings,
            folder=model_folder(folder, split.model),
            embedder=embedder(settings.embedder),
            tutor=tutor,
            log=Log(curve, split.model, bool(split.left_out), watcher),
            already_read=already_read,
        )
        if split.model not in training.saved:
            watcher.begin(f"model {number} of {len(training.splits)}")
            course.scratch.mkdir(parents=True, exist_ok=True)
            imported(METHODS[training.method].trainer)(course)
            curve.save()
            training = manifest.update(saved=[*training.saved, split.model])
        shutil.rmtree(course.scratch, ignore_errors=True)
    return manifest.update(
        finished=True,
        weights=digest_of(folder, training.saved),
        stages=curve.stages(),
        left_out=curve.left_out({split.model: len(split.left_out) for split in training.splits}),
        usage=read_usage(folder / JOURNAL),
    )


def _settings(method: str, config: PathLike | None, flags: dict[str, Any]) -> TrainSettings:
    own = METHODS[method].tables
    others = {table for other in METHODS.values() for table in other.tables} - set(own)
    if unused := sorted(name for name in others if flags.get(name) is not None):
        raise InputError(f"The setting '{unused[0]}' does not apply to {method}. Leave it out.")
    settings = train_settings(typed_path(config) if config else None, flags)
    if settings.in_waves or settings.engine != "local":
        raise InputError("Training waits for each reply in one process, so leave out batch, batch_files and engine.")
    base = typed_path(settings.base)
    return settings.model_copy(update={"base": str(base.resolve())}) if base.is_dir() else settings


def _users(benchmark: Benchmark, settings: TrainSettings) -> list[User]:
    require_sessions(benchmark)
    every = (
        scored_part(benchmark[user], "dynamic", settings.sessions) for user in benchmark.user_ids[: settings.users]
    )
    users = [user for user in every if user.facts and any(session.exchanges for session in user.sessions)]
    if (unrelated := len(kin(users))) < 2:
        raise InputError(
            f"Training needs two or more unrelated users with reference memories, so that one can be left out, and "
            f"{benchmark.name} gives {unrelated}. Generate more users, or raise --users or --sessions."
        )
    return users


def _roles(method: str, settings: TrainSettings) -> list[Role]:
    """None unless a model is named."""
    groups: list[tuple[Role, ...]] = [("memory",), METHODS[method].rewarded_by]
    return [role for roles in groups if settings.names_a_model(*roles) for role in roles]


def _prompts(settings: TrainSettings) -> Prompts:
    return Prompts(("memory", "probe", "learn"), settings.prompts, {})


def _cautions(method: str, benchmark: Benchmark, user: User) -> Iterator[str]:
    if benchmark.unfinished:
        yield f"Training on what is finished: {benchmark.unfinished}."
    if not speaks_english(user):
        yield f"{benchmark.name} does not seem to be in English, which {method}'s word rules and default models assume."


@contextmanager
def _tutor(folder: Path, setup: Setup, watcher: TrainingProgress, manifest: Manifest) -> Iterator[Tutor]:
    """The gateway has a thread of its own, and training keeps the one that Ctrl-C reaches."""
    roles = setup.role_models.opened.keys()
    with start_blocking_portal() as portal:
        if not roles:
            yield Tutor(portal, None, watcher.refresh, manifest.record)
            return
        opening = open_locally(portal.call(Journal, folder / JOURNAL), setup)
        with portal.wrap_async_context_manager(opening) as engine:
            watcher.meter = engine.meter
            teaches, rewards = "memory" in roles, "answerer" in roles
            yield Tutor(portal, engine.client, watcher.refresh, manifest.record, teaches, rewards)
