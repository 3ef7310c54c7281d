"""How far a run has come, read from its folder."""

from collections import Counter
from typing import Literal

from permem_gen.benchmark.formats.run.folder import CUT_FILE_REMEDY, RunFolder
from permem_gen.benchmark.schema import Rating
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.files import is_locked
from permem_gen.core.records import Failure, Record
from permem_gen.generation.quality_summary import Quality, quality_table, summarise
from permem_gen.llm.journal import read_usage
from permem_gen.llm.usage import Usage, usage_table

_FAILURES_SHOWN = 10


class Status(Record):
    state: Literal["finished", "running", "unfinished"]
    preset: str
    users_wanted: int
    users_by_stage: dict[str, int]
    """How many users have each stage as their last complete one."""
    personas_passed_over: int
    minors_left_out: int
    planned_sessions: int
    sessions: int
    grounded_facts: int
    ungrounded_facts: int
    dropped_facts: int
    repaired_events: int
    failures: dict[str, list[Failure]]
    cut_files: list[str]
    """Those that hold less than was saved in them."""
    usage: list[Usage]
    quality: Quality | None


def status(run: PathLike) -> Status:
    """Report a run's progress, failures, cost and quality. It is safe to call while the run is going.

    Args:
        run: The `out` of `generate`. A user counts once their files are saved; usage counts every call.

    Returns:
        A record with the run's `state`, its counts of users, sessions and facts, `failures`, `usage` and `quality`.
    """
    folder = RunFolder(typed_path(run))
    manifest = folder.read_manifest()
    stages: Counter[str] = Counter()
    counts = Counter(dict.fromkeys(["planned_sessions", "dropped_facts", "repaired_events"], 0))
    counts.update(sessions=0, grounded_facts=0, ungrounded_facts=0)
    failures = {}
    ratings: list[Rating] = []
    for progress in folder.all_progress():
        user, phases = progress.plan.persona.id, progress.plan.phases
        sessions = folder.sessions(user)
        stages.update([progress.stage] if progress.stage else [])
        counts.update(
            planned_sessions=len(progress.plan.events),
            dropped_facts=sum(phase.dropped_facts for phase in phases),
            repaired_events=sum(phase.repaired_events for phase in phases),
            sessions=len(sessions),
            grounded_facts=sum(len(session.gt_memory) for session in sessions),
            ungrounded_facts=sum(len(session.ungrounded) for session in sessions),
        )
        ratings += folder.ratings(user)
        if progress.failures:
            failures[user] = progress.failures
    failed_ratings = sum(failure.stage == "quality" for own in failures.values() for failure in own)
    models = {role: [entry.model for entry in entries] for role, entries in manifest.models.items()}
    finished = stages["quality"] >= manifest.config["users"]
    return Status(
        state="finished" if finished else "running" if is_locked(folder.path) else "unfinished",
        preset=manifest.config["preset"],
        users_wanted=manifest.config["users"],
        users_by_stage=stages,
        personas_passed_over=len(folder.passed_over_ids()),
        minors_left_out=manifest.minors_left_out,
        **counts,
        failures=failures,
        cut_files=folder.cut_files(),
        usage=read_usage(folder.journal_file),
        quality=summarise(ratings, failed_ratings, models) if ratings or failed_ratings else None,
    )


def status_text(run: Status) -> str:
    under_way = [f"{count} through {stage}" for stage, count in run.users_by_stage.items() if stage != "quality"]
    users = ", ".join([f"{run.users_by_stage.get('quality', 0)} of {run.users_wanted} finished", *under_way])
    parts = [
        f"State:     {run.state}\n"
        f"Users:     {users}\n"
        f"Personas:  {run.personas_passed_over} passed over, {run.minors_left_out} minor(s) left out\n"
        f"Sessions:  {run.sessions:,} of {run.planned_sessions:,} planned; {run.repaired_events} repaired\n"
        f"Facts:     {run.grounded_facts:,} grounded, {run.ungrounded_facts:,} ungrounded and not scored, "
        f"{run.dropped_facts:,} dropped as repeats"
    ]
    failures = [
        f"  {user}, {failure.stage}{f', session {failure.session_id}' if failure.session_id else ''}: {failure.message}"
        for user, own in run.failures.items()
        for failure in own
    ]
    if failures:
        heading = f"{len(failures)} failed step(s), retried by the same command (--json lists them all):"
        parts.append("\n".join([heading, *failures[:_FAILURES_SHOWN]]))
    parts += [f"{name} is cut short. {CUT_FILE_REMEDY}" for name in run.cut_files]
    if run.usage:
        parts.append(usage_table(run.usage))
    if run.quality:
        parts.append("\n".join([str(quality_table(run.quality)), *run.quality.remarks]))
    if run.preset == "demo":
        parts.append("Demo data shows the workflow. It is not of publishable quality.")
    return "\n\n".join(parts)
