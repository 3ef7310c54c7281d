"""Scores gates and memory systems on a benchmark, into a results folder."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from permem_gen.benchmark.fingerprint import fingerprint
from permem_gen.benchmark.loading import Source
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError, Unfinished
from permem_gen.core.files import JOURNAL, append_records, replacing, write_record
from permem_gen.jobs.engine import Engine, Setup, open_engine
from permem_gen.jobs.estimate import forecast
from permem_gen.jobs.estimate_text import Forecast
from permem_gen.jobs.folder import output_folder, set_aside
from permem_gen.jobs.loop import run_to_end
from permem_gen.jobs.progress import notify, showing
from permem_gen.llm.journal import Journal, read_usage
from permem_gen.llm.model import RoleModels
from permem_gen.llm.rehearsal import Rehearsal
from permem_gen.llm.settings import CallSettings
from permem_gen.scoring.inputs import Task, read_task
from permem_gen.scoring.lineup import Lineup
from permem_gen.scoring.results import ROW_FILES, SUMMARY, Decision, Probe, Results, read_results
from permem_gen.scoring.settings import scoring_prompts
from permem_gen.scoring.summary import Summary
from permem_gen.scoring.user_scores import Scored

_NOT_RUN = (
    "Plugins are not run, so their own calls are not counted, and neither are trained language models. "
    "`universal` stands in for a gate."
)


class PartlyScored(Unfinished):
    """Some users have no score for something. `results` holds the rest."""

    def __init__(self, results: Results) -> None:
        first = results.failures[0]
        super().__init__(
            f"{len(results.failures)} score(s) are missing, and left out of the means. The first, {first.what} for "
            f"{first.user}: {first.message} Run the same command again to retry them."
        )
        self.results = results


def gate(
    bench: Source, out: PathLike, *, config: PathLike | None = None, progress: bool = True, **settings: Any
) -> Results:
    """Score gates against the benchmark's labels. `settings` are the config file's keys, such as `gate=[...]`."""
    return _score(read_task(bench, config, settings, with_memories=False), out, progress)


def evaluate(
    bench: Source, out: PathLike, *, config: PathLike | None = None, progress: bool = True, **settings: Any
) -> Results:
    """Score each `memory` behind each `gate` under each `budget`. Gates and memories are names or classes."""
    return _score(read_task(bench, config, settings, with_memories=True), out, progress)


def forecast_scoring(
    bench: Source, out: PathLike, *, config: PathLike | None, with_memories: bool, **flags: Any
) -> Forecast:
    """What the job would still cost. Plugins are left out, since running one may itself cost money."""
    task = read_task(bench, config, flags, with_memories=with_memories)
    lineup, notes = task.lineup.built_in_only(), task.notes
    if lineup != task.lineup:
        notes = [*notes, _NOT_RUN]
    settings = lineup.settings
    setup = Setup(settings, RoleModels(settings, lineup.roles, Rehearsal), scoring_prompts(settings), settings.seed)

    async def rehearse(engine: Engine, users: int) -> None:
        await replace(task, lineup=lineup, user_ids=task.user_ids[:users]).run(engine, lambda _: None)

    users = len(task.user_ids) if lineup.roles else 0
    return forecast(setup, [typed_path(out) / JOURNAL], users, rehearse).model_copy(update={"notes": notes})


def _score(task: Task, out: PathLike, progress: bool) -> Results:
    lineup, settings = task.lineup, task.lineup.settings
    setup = Setup(settings, RoleModels(settings, lineup.roles), scoring_prompts(settings), settings.seed)
    lineup.refuse_small_models(setup.role_models)
    say: Callable[[str], None] = notify if progress else lambda _: None
    for note in task.notes:
        say(note)
    summary, digest = Summary({gate.name: gate.hindsight for gate in lineup.gates}), hashlib.sha256()

    def take(scored: Scored) -> None:
        summary.add(scored)
        digest.update(fingerprint(scored.user))
        for kind, file in files.items():
            append_records(file, (row for row in scored.rows if type(row) is kind))

    async def run() -> None:
        async with (
            open_engine(Journal(folder / JOURNAL), setup) as engine,
            showing(engine.meter, lambda: task.outlook(engine.meter, summary.users)) if progress else nullcontext(),
        ):
            await task.run(engine, take)

    with output_folder(out) as folder:
        with ExitStack() as stack:
            probing = settings.probe or lineup.soft
            kinds = [kind for kind in ROW_FILES if kind is not Probe or probing] if lineup.memories else [Decision]
            files = {kind: stack.enter_context(replacing(folder / ROW_FILES[kind])) for kind in kinds}
            run_to_end(run())
            usage = read_usage(folder / JOURNAL)
            for role in ("gate", "memory") if settings.engine == "ray" else ():
                if any(row.stage == role for row in usage):
                    setup.role_models[role]  # a plugin opened it on a worker, and the results must name it
            results = Results(
                permem_gen_version=version("permem-gen"),
                benchmark=task.benchmark.name,
                settings=_recorded(lineup, setup.role_models, setup.prompts.hashes) | {"data": digest.hexdigest()[:16]},
                users=len(task.user_ids),
                components=lineup.components(setup.role_models),
                gates=summary.gates(),
                retention=summary.retention(),
                differences=list(summary.differences()),
                failures=summary.failures,
                anomalies=task.benchmark.anomalies,
                notes=task.notes,
                usage=usage,
            )
            if not _supersedes(results, folder) and (place := set_aside(folder, [SUMMARY, *ROW_FILES.values()])):
                say(f"The results that were in {folder} are now in {place}.")
        write_record(folder / SUMMARY, results)
    if results.failures:
        raise PartlyScored(results)
    return results


def _recorded(lineup: Lineup, role_models: RoleModels, prompts: dict[str, str]) -> dict[str, Any]:
    named = {"gate", "memory", "eviction", "cutoffs", "prompts"}
    return lineup.settings.model_dump(mode="json", exclude={*CallSettings.model_fields, *named}) | {
        "seed": lineup.settings.seed,
        "gate": [gate.name for gate in lineup.gates],
        "memory": [memory.name for memory in lineup.memories],
        "eviction": lineup.eviction.name,
        "models": {
            role: {"model": m[0].name, **m[0].settings.sampling} for role, m in sorted(role_models.opened.items())
        },
        "prompts": {name: digest for name, digest in prompts.items() if role_models.opened},
    }


def _supersedes(results: Results, folder: Path) -> bool:
    """Whether the folder's results are those of this same job, or of a less complete attempt at it."""
    with suppress(InputError):
        old = read_results(folder)
        same_scores = (old.gates, old.retention) == (results.gates, results.retention)
        return old.settings == results.settings and (same_scores or len(old.failures) > len(results.failures))
    return False
