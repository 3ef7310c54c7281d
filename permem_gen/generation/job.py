"""The main job: personas in, a run folder out."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, overload

from permem_gen.benchmark.formats.run.folder import ReadOnlyRunFolder, RunFolder
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import PermemError, Unfinished
from permem_gen.core.files import write_record
from permem_gen.generation.cohort import Cohort
from permem_gen.generation.inputs import GenerationInputs, read_inputs
from permem_gen.generation.manifest import PIPELINE, describe, reconcile
from permem_gen.generation.settings import ROLES
from permem_gen.generation.status import Status, status
from permem_gen.jobs.engine import Engine
from permem_gen.jobs.estimate_text import Forecast, forecast_text
from permem_gen.jobs.job import Job
from permem_gen.jobs.progress import Outlook

_BUSY_REPLIES_A_SECOND = 100


@overload
def generate(out: PathLike, *, dry_run: Literal[True], **settings: Any) -> Forecast: ...
@overload
def generate(out: PathLike, **settings: Any) -> Status: ...
def generate(
    out: PathLike,
    *,
    config: PathLike | None = None,
    until: str = "quality",
    reuse: PathLike | None = None,
    progress: bool = True,
    dry_run: bool = False,
    **settings: Any,
) -> Status | Forecast:
    """Generate a benchmark, or continue one. After `Unfinished`, the same call retries what is missing.

    Args:
        out: The run folder.
        config: A TOML file of settings.
        until: The last stage to run, such as `"timeline"`, to read plans before paying for dialogues.
        reuse: An earlier run, whose replies are taken wherever the request is the same.
        progress: Whether to show progress on stderr.
        dry_run: Return an estimate of calls, cost and time. It needs no key, and writes nothing.
        settings: The config file's keys, which override it: `preset="demo"`, `users=5`, `dialogue={"redos": 1}`.

    Returns:
        What `status` would say of the run. After a dry run, the estimate, with `lines` by stage and model.
    """
    folder = RunFolder(typed_path(out))
    inputs = read_inputs(folder, config, until, reuse, settings)
    if dry_run:
        return _forecast(inputs, folder.path, progress=progress)
    recipe, pool = inputs.recipe, inputs.pool
    job = Job(out, recipe.settings, ROLES, inputs.prompts, progress=progress, earlier=inputs.earlier)
    say, cohort = job.progress.say, Cohort(folder, recipe, until)
    with folder.claimed():
        if reuse and progress and not folder.manifest_file.exists():
            say(forecast_text(_forecast(inputs, folder.path)))
        manifest = describe(inputs, job)
        if changes := reconcile(folder, manifest, recipe.people(pool)):
            say(f"Settings differ from the last attempt ({'; '.join(changes[:3])}). No saved data depends on them.")
        if progress and folder.manifest_file.exists() and folder.read_manifest().pipeline < PIPELINE:
            _say_what_is_paid_again(inputs, job)
        for warning in [*inputs.warnings, *(f"{name} is cut short, and is made again." for name in folder.cut_files())]:
            say(warning)
        write_record(folder.manifest_file, manifest)
        inputs.prompts.save(folder.prompts)
        try:
            job.run(lambda engine: cohort.run(engine, pool, recipe.settings.users), _outlook(job, inputs, cohort))
        finally:
            # The run may have met more minors, or had to adapt to an endpoint.
            if (now := describe(inputs, job)) != manifest:
                write_record(folder.manifest_file, now)
        result = status(folder.path)
        if result.quality:
            write_record(folder.quality_file, result.quality)
    _raise_if_short(cohort, result)
    return result if result.state == "finished" else result.model_copy(update={"state": "unfinished"})


def _forecast(inputs: GenerationInputs, out: Path, *, progress: bool = False) -> Forecast:
    folder, recipe, pool = ReadOnlyRunFolder(out), inputs.recipe, inputs.pool
    job = Job(out, recipe.settings, ROLES, inputs.prompts, dry_run=True, progress=progress, earlier=inputs.earlier)
    reconcile(folder, describe(inputs, job), recipe.people(pool))

    async def rehearse(engine: Engine, users: int) -> None:
        await Cohort(folder, recipe, inputs.until).run(engine, pool, users)

    return job.forecast(recipe.settings.users, rehearse, inputs.warnings)


def _say_what_is_paid_again(inputs: GenerationInputs, job: Job) -> None:
    if (forecast := _forecast(inputs, job.folder)).lines:
        job.progress.say(
            "An earlier release began this run, with other prompts. Saved users, sessions and timelines stay. The rest "
            "is made with today's prompts, so replies that were paid for it are paid for again:"
        )
        job.progress.say(forecast_text(forecast))


def _outlook(job: Job, inputs: GenerationInputs, cohort: Cohort) -> Callable[[], Outlook]:
    users, began = inputs.recipe.settings.users, time.monotonic()

    @cache
    def rehearsed_calls() -> float:
        one_user = replace(inputs.recipe, settings=inputs.recipe.settings.model_copy(update={"users": 1}))
        lines = _forecast(replace(inputs, recipe=one_user, earlier=[]), job.folder / "no such run").lines
        return sum(line.calls.expected for line in lines)

    def replies_left() -> float | None:
        replies = job.progress.meter.replies_by_user if job.progress.meter else Counter()
        done = [replies[user] for user in cohort.complete if replies[user]]
        if not done and replies.total() > _BUSY_REPLIES_A_SECOND * (time.monotonic() - began):
            return None  # a rehearsal would slow the job, and a user is about to finish
        each = fmean(done) if done else rehearsed_calls()
        under_way = sum(min(replies[user], each - 1) for user in list(cohort.active))
        return each * (users - len(cohort.complete) - cohort.failed) - under_way

    return lambda: Outlook(f"{len(cohort.complete)}/{users} users", replies_left)


def _raise_if_short(cohort: Cohort, result: Status) -> None:
    if cohort.failed:
        failures = [(user, failure) for user, own in result.failures.items() for failure in own]
        user, first = failures[0]
        where = f"session {first.session_id} of {user}" if first.session_id else f"the user {user}"
        raise Unfinished(
            f"{len(failures)} step(s) failed, and the rest is saved. The first, in {first.stage}, for {where}: "
            f"{first.message} Run the same command again to retry them."
        )
    if (complete := len(cohort.complete)) < result.users_wanted:
        accept = f"Accept these with --users {complete}, or give" if complete else "Give"
        raise PermemError(
            f"The personas ran out at {complete} of {result.users_wanted} users: {result.personas_passed_over} "
            f"were passed over for lack of a long-horizon or a transient domain. {accept} more personas or domains."
        )
