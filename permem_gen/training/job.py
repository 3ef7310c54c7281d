"""Trains a memory system or a gate on a benchmark, into a trained folder."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, overload

from anyio.from_thread import BlockingPortal, start_blocking_portal

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.language import speaks_english
from permem_gen.benchmark.loading import Source, load_sessions
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.selection import Selection, scored_part
from permem_gen.benchmark.splits import groups_of
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import InputError, suggestion
from permem_gen.jobs.engine import LocalEngine
from permem_gen.jobs.estimate_text import Forecast
from permem_gen.jobs.job import Job
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import Role
from permem_gen.training.context import FoldContext
from permem_gen.training.curve import Curve, Log
from permem_gen.training.folder import CURVE, Training, model_folder
from permem_gen.training.manifest import Manifest, continued, described
from permem_gen.training.methods import METHODS, Method, imported, require_extra
from permem_gen.training.models import digest_of
from permem_gen.training.named_models import NamedModels
from permem_gen.training.settings import TrainSettings, train_settings
from permem_gen.training.turns import History


@overload
def train(method: str, bench: Source, out: PathLike, *, dry_run: Literal[True], **settings: Any) -> Forecast: ...
@overload
def train(method: str, bench: Source, out: PathLike, **settings: Any) -> Training: ...
def train(
    method: str,
    bench: Source,
    out: PathLike,
    *,
    config: PathLike | None = None,
    progress: bool = True,
    dry_run: bool = False,
    **settings: Any,
) -> Training | Forecast:
    """Train a memory system or a gate, leaving users out. The same call again resumes.

    Args:
        method: `selective`, `amac`, `icml`, `rmm`, `membuilder`, `memory-r1`, `memfold`, or the gate `recurrence`.
        bench: Anything that `load` takes.
        out: The folder for the models. They are then scored as `"METHOD:out"`.
        config: A TOML file of settings.
        progress: Whether to show progress on stderr.
        dry_run: Return an estimate of the calls to a named teacher or judge. It needs no key, and writes nothing.
        settings: The config file's keys, which override it: `split`, `steps`, `budget`, `model` and so on.
    """
    if method not in METHODS:
        raise InputError(f"There is no method '{method}' to train. {suggestion(str(method), METHODS)}")
    require_extra(method)
    chosen = _settings(method, config, settings)
    benchmark = load_sessions(bench, chosen.cutoffs)
    users = _users(benchmark, chosen, METHODS[method])
    prompts = Prompts(("memory", "probe", "learn", "reader"), chosen.prompts, {})
    job = Job(out, chosen, _roles(METHODS[method], chosen), prompts, dry_run=dry_run, progress=progress and not dry_run)
    wanted = described(method, benchmark, users, job, chosen)
    if dry_run:
        return _forecast(job, wanted, users, chosen)
    with job.claimed() as folder:
        manifest = Manifest(folder, continued(wanted, users, folder))
        if manifest.training.finished:
            return manifest.training
        for note in _cautions(method, benchmark, users[0]):
            job.progress.say(note)
            manifest.update(notes=list(dict.fromkeys([*manifest.training.notes, note])))
        # The gateway has a thread of its own, and training keeps the one that Ctrl-C reaches.
        with job.progress.showing(), start_blocking_portal() as portal, ExitStack() as stack:
            engine = (
                stack.enter_context(portal.wrap_async_context_manager(job.local_engine())) if job.models() else None
            )
            return _train(job, engine, portal, manifest, users, chosen, METHODS[method].trainer)


def _train(
    job: Job,
    engine: LocalEngine | None,
    portal: BlockingPortal,
    manifest: Manifest,
    users: list[User],
    settings: TrainSettings,
    trainer: str,
) -> Training:
    folder, training, roles = manifest.folder, manifest.update(), job.models()
    job.progress.meter = engine.meter if engine else None
    models = NamedModels(
        portal, engine.client if engine else None, manifest.record, "memory" in roles, "answerer" in roles
    )
    curve = Curve(folder / CURVE)
    already_read: dict[str, History] = {}
    for number, fold in enumerate(training.splits, 1):
        heading = f"model {number} of {len(training.splits)}"
        context = FoldContext(
            benchmark=training.benchmark,
            users=[user for user in users if user.id not in fold.left_out],
            left_out=[user for user in users if user.id in fold.left_out],
            settings=settings,
            folder=model_folder(folder, fold.model),
            embedder=embedder(settings.embedder),
            models=models,
            log=Log(curve, fold.model, bool(fold.left_out), job.progress, heading, training.notes),
            already_read=already_read,
        )
        if fold.model not in training.saved:
            context.scratch.mkdir(parents=True, exist_ok=True)
            imported(trainer)(context)
            curve.save()
            checksums = training.checksums | {fold.model: digest_of(folder, [fold.model])}
            saved = [other.model for other in training.splits if other.model in (*training.saved, fold.model)]
            training = manifest.update(saved=saved, checksums=checksums)
        shutil.rmtree(context.scratch, ignore_errors=True)
    return manifest.update(
        finished=True,
        weights=digest_of(folder, training.saved),
        stages=curve.stages(),
        left_out=curve.left_out({fold.model: len(fold.left_out) or 1 for fold in training.splits}),
        usage=job.usage(),
    )


def _forecast(job: Job, wanted: Training, users: list[User], settings: TrainSettings) -> Forecast:
    """It goes through training in a scratch folder, with a stand-in for each named model."""
    method = METHODS[wanted.method]

    async def rehearse(engine: LocalEngine, _: int) -> None:
        with TemporaryDirectory() as scratch:
            async with BlockingPortal() as portal:
                manifest, trainer = Manifest(Path(scratch), wanted), method.rehearsal or method.trainer
                await asyncio.to_thread(_train, job, engine, portal, manifest, users, settings, trainer)

    note = f"It trains {len(wanted.splits)} model(s) on {len(users)} users. That time is not in the estimate."
    return job.forecast(1 if job.models() else 0, rehearse, [note])


def _settings(method: str, config: PathLike | None, flags: dict[str, Any]) -> TrainSettings:
    own = METHODS[method].tables
    others = {table for other in METHODS.values() for table in other.tables} - set(own)
    if unused := sorted(name for name in others if flags.get(name) is not None):
        raise InputError(f"The setting '{unused[0]}' does not apply to {method}. Leave it out.")
    settings = train_settings(config, flags)
    if METHODS[method].makes_own_folds and (
        unused := sorted(settings.model_fields_set - {"embedder", *Selection.model_fields})
    ):
        raise InputError(f"{method} takes only --embedder, --cutoffs and a choice of users. Leave out '{unused[0]}'.")
    if settings.batch or settings.batch_files or settings.engine != "local":
        raise InputError("Training waits for each reply in one process, so leave out batch, batch_files and engine.")
    if "pointing" in own and settings.pointing.enabled and _roles(METHODS[method], settings):
        raise InputError("A pointing policy learns from the reference memories. Name no model, or turn pointing off.")
    base = typed_path(settings.base)
    return settings.model_copy(update={"base": str(base.resolve())}) if base.is_dir() else settings


def _users(benchmark: Benchmark, settings: TrainSettings, method: Method) -> list[User]:
    chosen = settings.candidates(benchmark)[: settings.users]
    every = (scored_part(benchmark[user], "dynamic", settings.sessions) for user in chosen)
    if method.is_gate:
        what, users = "labels", [user for user in every if any(s.memory_required is not None for s in user.sessions)]
    else:
        what, users = "reference memories", [u for u in every if u.facts and any(s.exchanges for s in u.sessions)]
    if (unrelated := len(groups_of(users))) < 2:
        raise InputError(
            f"Training needs two or more unrelated users with {what}, so that one can be left out, and "
            f"{benchmark.name} gives {unrelated}. Generate more users, or raise --users or --sessions."
        )
    return users


def _roles(method: Method, settings: TrainSettings) -> list[Role]:
    """None unless a model is named."""
    groups: list[tuple[Role, ...]] = [("memory",), method.rewarded_by]
    return [role for roles in groups if settings.names_a_model(*roles) for role in roles]


def _cautions(method: str, benchmark: Benchmark, user: User) -> Iterator[str]:
    if benchmark.unfinished:
        yield f"Training on what is finished: {benchmark.unfinished}."
    if not speaks_english(user):
        yield f"{benchmark.name} does not seem to be in English, which {method}'s word rules and default models assume."
