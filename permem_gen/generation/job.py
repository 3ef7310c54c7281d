"""The main job: personas in, a run folder out."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from permem_gen.benchmark.formats.run.folder import RunFolder, UntouchedRunFolder
from permem_gen.benchmark.formats.run.plan import Stage
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import PermemError, Unfinished
from permem_gen.core.files import write_record
from permem_gen.generation.cohort import Cohort
from permem_gen.generation.inputs import Order, read_order
from permem_gen.generation.manifest import describe, reconcile
from permem_gen.generation.settings import ROLES
from permem_gen.generation.status import Status, status
from permem_gen.jobs.engine import Engine, Setup, open_engine
from permem_gen.jobs.estimate import forecast
from permem_gen.jobs.estimate_text import Forecast, forecast_text
from permem_gen.jobs.loop import run_to_end
from permem_gen.jobs.progress import notify, showing
from permem_gen.llm.journal import Journal
from permem_gen.llm.model import RoleModels
from permem_gen.llm.rehearsal import Rehearsal


def generate(
    out: PathLike,
    *,
    config: PathLike | None = None,
    until: Stage = "quality",
    reuse: PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Status:
    """Generate a benchmark in the folder `out`, or continue the one that is there.

    `settings` are the config file's keys, and override it: `preset="demo"`, `users=5`, `dialogue={"redos": 1}`.
    `reuse` is an earlier run, whose replies are taken wherever the request is the same.
    Raises `Unfinished` if steps failed or the spending cap was reached; calling it again continues.
    """
    order = read_order(config, until, reuse, settings)
    recipe, pool, resolved = order.recipe, order.pool, order.recipe.settings
    setup = Setup(resolved, RoleModels(resolved, ROLES), order.prompts, resolved.seed)
    say: Callable[[str], None] = notify if progress else lambda _: None

    async def job() -> Cohort:
        async with open_engine(Journal(folder.journal_file, order.earlier), setup) as engine:
            cohort = Cohort(folder, recipe, engine, until)
            async with showing(engine.meter, cohort.outlook) if progress else nullcontext():
                await cohort.run(pool, resolved.users)
            return cohort

    folder = RunFolder(typed_path(out))
    with folder.claimed():
        if reuse and progress and not folder.manifest_file.exists():
            say(forecast_text(_forecast(order, folder.path)))
        manifest = describe(recipe, setup.role_models, order.prompts, pool)
        if changes := reconcile(folder, manifest, pool):
            say(f"Settings differ from the last attempt ({'; '.join(changes[:3])}). No saved data depends on them.")
        for warning in order.warnings:
            say(warning)
        write_record(folder.manifest_file, manifest)
        cohort = run_to_end(job())
        if pool.minors > manifest.minors_left_out:
            write_record(folder.manifest_file, describe(recipe, setup.role_models, order.prompts, pool))
        result = status(folder.path)
        if result.quality:
            write_record(folder.quality_file, result.quality)
    _raise_if_short(cohort, result)
    return result if result.state == "finished" else result.model_copy(update={"state": "unfinished"})


def forecast_generation(
    out: PathLike, *, config: PathLike | None, until: Stage, reuse: PathLike | None, **settings: Any
) -> Forecast:
    """What `generate` would still cost. It calls no model, needs no key and writes nothing."""
    return _forecast(read_order(config, until, reuse, settings), typed_path(out))


def _forecast(order: Order, out: Path) -> Forecast:
    folder, settings = UntouchedRunFolder(out), order.recipe.settings
    setup = Setup(settings, RoleModels(settings, ROLES, Rehearsal), order.prompts, settings.seed)
    reconcile(folder, describe(order.recipe, setup.role_models, order.prompts, order.pool), order.pool)

    async def rehearse(engine: Engine, users: int) -> None:
        await Cohort(folder, order.recipe, engine, order.until).run(order.pool, users)

    result = forecast(setup, [folder.journal_file, *order.earlier], settings.users, rehearse)
    return result.model_copy(update={"notes": order.warnings})


def _raise_if_short(cohort: Cohort, result: Status) -> None:
    if cohort.failed:
        failures = [(user, failure) for user, own in result.failures.items() for failure in own]
        user, first = failures[0]
        where = f"session {first.session_id}" if first.session_id else "the user"
        raise Unfinished(
            f"{len(failures)} step(s) failed, and the rest is saved. The first, in {first.stage}, for {where} "
            f"{'of ' * bool(first.session_id)}{user}: {first.message} Run the same command again to retry them."
        )
    if cohort.complete < result.users_wanted:
        accept = f"Accept these with --users {cohort.complete}, or give" if cohort.complete else "Give"
        raise PermemError(
            f"The personas ran out at {cohort.complete} of {result.users_wanted} users: {result.personas_passed_over} "
            f"were passed over for lack of a long-horizon or a transient domain. {accept} more personas or domains."
        )
