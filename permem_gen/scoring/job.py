"""Scores gates and memory systems on a benchmark, into a results folder."""

from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, overload

from permem_gen.benchmark.fingerprint import fingerprint
from permem_gen.benchmark.loading import Source
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError, Unfinished
from permem_gen.core.files import JOURNAL, append_records, replacing, write_record
from permem_gen.jobs.engine import Engine
from permem_gen.jobs.estimate_text import Forecast
from permem_gen.jobs.job import Job
from permem_gen.jobs.sameness import Identity, changes, recorded
from permem_gen.llm.journal import read_call_totals
from permem_gen.scoring.cautions import cautions
from permem_gen.scoring.costs import Costs
from permem_gen.scoring.inputs import ScoringInputs, read_inputs
from permem_gen.scoring.results import ROW_FILES, SUMMARY, Decision, Probe, Results
from permem_gen.scoring.settings import ScoreSettings, scoring_prompts
from permem_gen.scoring.summary import Summary
from permem_gen.scoring.systems import ScoredSystems
from permem_gen.scoring.user_scores import Scored

_NOT_RUN = (
    "Plugins are not run, so their own calls are not counted, and neither are langmem, graphiti and trained "
    "language models. `universal` stands in for a gate. What follows is for the rest."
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


@overload
def gate(bench: Source, out: PathLike, *, dry_run: Literal[True], **settings: Any) -> Forecast: ...
@overload
def gate(bench: Source, out: PathLike, **settings: Any) -> Results: ...
def gate(
    bench: Source,
    out: PathLike,
    *,
    config: PathLike | None = None,
    progress: bool = True,
    dry_run: bool = False,
    **settings: Any,
) -> Results | Forecast:
    """Score gates against a benchmark's labels. The arguments are those of `evaluate`."""
    inputs = read_inputs(bench, config, settings, with_memories=False)
    return _forecast(inputs, out) if dry_run else _score(inputs, out, progress)


@overload
def evaluate(bench: Source, out: PathLike, *, dry_run: Literal[True], **settings: Any) -> Forecast: ...
@overload
def evaluate(bench: Source, out: PathLike, **settings: Any) -> Results: ...
def evaluate(
    bench: Source,
    out: PathLike,
    *,
    config: PathLike | None = None,
    progress: bool = True,
    dry_run: bool = False,
    **settings: Any,
) -> Results | Forecast:
    """Score each memory system, behind each gate, under each budget. The same call again resumes.

    Args:
        bench: Anything that `load` takes.
        out: The folder for the results and the journal.
        config: A TOML file of settings.
        progress: Whether to show progress on stderr.
        dry_run: Return an estimate of calls, cost and time. It needs no key, and writes nothing.
        settings: The config file's keys, which override it: `gate` and `memory` (names, classes, or tables
            with `use`, `name` and `parameters`), `token_budget`, `budget` (in entries, or `"none"`),
            `judge`, `split`, `user`, `model` and so on.
    """
    inputs = _as_probed_before(read_inputs(bench, config, settings, with_memories=True), typed_path(out))
    return _forecast(inputs, out) if dry_run else _score(inputs, out, progress)


def _as_probed_before(inputs: ScoringInputs, folder: Path) -> ScoringInputs:
    """A folder that was probed without controls, as all of format 1 were, is not charged for them unasked."""
    settings = inputs.systems.settings
    with suppress(InputError):
        before = Results.load(folder).settings
        if before["probe"] and not before.get("probe_controls") and "probe_controls" not in settings.model_fields_set:
            settings = settings.model_copy(update={"probe_controls": []})
    return replace(inputs, systems=replace(inputs.systems, settings=settings))


def _forecast(inputs: ScoringInputs, out: PathLike) -> Forecast:
    """Plugins are left out, since running one may itself cost money."""
    systems = inputs.systems.built_in_only()
    job = Job(out, systems.settings, systems.roles, scoring_prompts(systems.settings), dry_run=True)

    async def rehearse(engine: Engine, users: int) -> None:
        await replace(inputs, systems=systems, user_ids=inputs.user_ids[:users]).run(engine, lambda _: None)

    notes = inputs.notes if systems == inputs.systems else [*inputs.notes, _NOT_RUN]
    return job.forecast(len(inputs.user_ids) if systems.roles else 0, rehearse, notes)


def _score(inputs: ScoringInputs, out: PathLike, progress: bool) -> Results:
    systems, settings = inputs.systems, inputs.systems.settings
    job = Job(out, settings, systems.roles, scoring_prompts(settings), progress=progress)
    systems.refuse_small_models(job.role_models)
    for note in inputs.notes:
        job.progress.say(note)
    summary, rows = Summary({gate.name: gate.hindsight for gate in systems.gates}), Counter[str]()
    costs, lists_late = Costs(), set[str]()

    def take(scored: Scored) -> None:
        summary.add(scored)
        lists_late.update(scored.lists_late)
        for owner, steps in scored.steps.items():
            costs.add(owner, steps)
        rows.update(ROW_FILES[type(row)] for row in scored.rows)
        for kind, file in files.items():
            append_records(file, (row for row in scored.rows if type(row) is kind))

    with job.claimed() as folder:
        with ExitStack() as stack:
            probing = settings.probe or systems.soft
            kinds = [kind for kind in ROW_FILES if kind is not Probe or probing] if systems.memories else [Decision]
            files = {kind: stack.enter_context(replacing(folder / ROW_FILES[kind])) for kind in kinds}
            job.run(lambda engine: inputs.run(engine, take), lambda: job.users_done(inputs.user_ids, summary.users))
            usage = job.usage()
            callers = costs.callers() | ({systems.judge.name} if any(row.stage == "judge" for row in usage) else set())
            for role in systems.roles_of(callers):
                job.role_models[role]  # a plugin opened it on a worker or in an earlier attempt, and it must be named
            unmetered = [name for name in systems.may_call_models_unseen if name not in callers]
            totals, retention = read_call_totals(folder / JOURNAL), summary.retention()
            results = Results(
                permem_gen_version=version("permem-gen"),
                benchmark=inputs.benchmark.name,
                settings=_recorded(systems, job) | {"data": fingerprint(inputs.scored_users())},
                users=len(inputs.user_ids),
                components=systems.components(job.role_models),
                gates=summary.gates(),
                retention=retention,
                curves=list(summary.curves()),
                differences=list(summary.differences()),
                failures=summary.failures,
                anomalies=inputs.benchmark.anomalies,
                notes=[*inputs.notes, *cautions(systems, retention, lists_late)],
                costs=list(costs.priced(totals, unmetered, in_waves=settings.in_waves)),
                unmetered=unmetered,
                usage=usage,
                rows=rows,
            )
            if not _supersedes(results, folder) and (place := job.set_aside([SUMMARY, *ROW_FILES.values()])):
                job.progress.say(f"The results that were in {folder} are now in {place}.")
        write_record(folder / SUMMARY, results)
    if results.failures:
        raise PartlyScored(results)
    return results


def _recorded(systems: ScoredSystems, job: Job) -> dict[str, Any]:
    named = {
        "gate": [gate.name for gate in systems.gates],
        "memory": [memory.name for memory in systems.memories],
        "eviction": systems.eviction.name,
        "judge": systems.settings.judge.shown,
        "models": job.models(),
        "prompts": job.prompts.hashes if job.models() else {},
    }
    return recorded(systems.settings, leave_out=[*named, "cutoffs", "plugin_timeout", "fresh"]) | named


def _supersedes(results: Results, folder: Path) -> bool:
    """Whether the folder's results are those of this same job, or of a less complete attempt at it."""
    with suppress(InputError):
        old = Results.load(folder)
        same_job = not changes(_identity(old), _identity(results), recorded(ScoreSettings()))
        same_scores = (old.gates, old.retention) == (results.gates, results.retention)
        return same_job and (same_scores or len(old.failures) > len(results.failures))
    return False


def _identity(results: Results) -> Identity:
    settings = dict(results.settings)
    models, prompts = settings.pop("models"), settings.pop("prompts")
    return Identity(settings, models, prompts)
