"""The meta-evaluation of any benchmark: models and people rate the same items, and are compared."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.benchmark.loading import Source, load_sessions
from permem_gen.benchmark.schema import User
from permem_gen.core.errors import InputError
from permem_gen.core.files import append_rows, replacing
from permem_gen.core.records import Failure, Record
from permem_gen.generation.quality_summary import ONE_MODEL, self_assessment
from permem_gen.jobs.engine import LocalEngine, in_order
from permem_gen.jobs.job import Job
from permem_gen.jobs.progress import Outlook
from permem_gen.llm.client import Client, or_failure, together
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.usage import Usage
from permem_gen.rating.comparison import HistoryGap, TaskResult, compare, history_gaps
from permem_gen.rating.sheet_files import read_sheets, write_sheet
from permem_gen.rating.sheets import (
    LABEL_TASKS,
    Subject,
    choices,
    draw_sample,
    draw_subjects,
    item_id,
    session_of,
    subjects_of,
)
from permem_gen.rating.votes import Rater, Vote, ask, vote_of
from permem_gen.scoring.settings import score_settings

RATINGS_FILE, QUALITY_FILE = "ratings.jsonl", "quality.json"


class MetaEvaluation(Record):
    FORMAT = 2

    tasks: list[TaskResult]
    history_gaps: list[HistoryGap] = []
    caveats: list[str]
    failures: dict[str, list[Failure]]
    """By user, the model calls that gave no rating. They count in no figure."""
    usage: list[Usage]


def save_sheet(source: str, path: Path, *, size: int, config: Path | None, **flags: Any) -> int:
    """Returns the number of items."""
    settings = score_settings(config, flags)
    items = draw_sample(load_sessions(source, settings.cutoffs), seed=settings.seed, size=size)
    write_sheet(path, items)
    return len(items)


def meta_evaluate(
    source: Source,
    *,
    out: Path | None,
    sheets: Sequence[Path],
    judge_models: Sequence[str],
    tasks: Sequence[str],
    size: int,
    config: Path | None,
    **flags: Any,
) -> MetaEvaluation:
    """With sheets, or without `out`, a model is called only if one is named."""
    # A judge inherits the endpoint only from a top-level model of its own provider, so it is given to each.
    endpoint = {"api_base": flags["api_base"]} if flags.get("api_base") else {}
    panel = {"roles": {"judges": [{"model": name, **endpoint} for name in judge_models]}} if judge_models else {}
    settings = score_settings(config, flags | panel)
    judging = settings.names_a_model("judge") or (out is not None and not sheets)
    if judging and out is None:
        raise InputError("Rating by models needs --out DIR, where their replies are kept so that it can resume.")
    benchmark = load_sessions(source, settings.cutoffs)
    subjects, labels = _catalogue(benchmark)
    at_generation, authors = _from_generation(benchmark)
    failures: dict[str, list[Failure]] = {}
    small = all(own.embedded for own in settings.models_for("judge"))
    shared = {"language": benchmark.language or "English"}
    prompts = Prompts(["quality", "audit"], settings.prompts, shared, small=small)
    job = Job(out, settings, ["judge"] if judging else [], prompts) if out else None
    with job.claimed() if job else nullcontext() as folder:
        earlier = [folder / RATINGS_FILE] if folder and not judging and (folder / RATINGS_FILE).exists() else []
        votes = read_sheets([*sheets, *earlier], subjects)
        if job and judging:
            wanted = {*draw_subjects(benchmark, settings.seed, size), *(vote.subject for vote in votes)}
            if not small:  # the embedded model's context holds no history
                wanted |= {subject._replace(task="history") for subject in wanted if subject.task == "label"}
            wanted = {subject for subject in wanted if not tasks or subject.task in tasks}
            fresh, failures = _judged(job, benchmark, wanted)
            _save(job, fresh, subjects)
            votes += fresh
        votes += at_generation
        if not votes and not failures:
            raise InputError(
                f"{benchmark.name} has no ratings yet. Give --model NAME --out DIR, or draw a sheet with "
                "--sheet FILE.csv and give it back with --ratings."
            )
        result = MetaEvaluation(
            tasks=compare(votes, labels),
            history_gaps=history_gaps(votes, labels),
            caveats=_caveats(votes, authors, benchmark),
            failures=failures,
            usage=job.usage() if job and judging else [],
        )
        if job:
            job.save(QUALITY_FILE, result)
    return result


def _catalogue(benchmark: Benchmark) -> tuple[dict[str, Subject], dict[Subject, bool]]:
    """All that can be rated, by item id, and the benchmark's own labels."""
    subjects, labels = {}, {}
    for user in benchmark:
        for subject in subjects_of(user):
            subjects[item_id(subject, user)] = subject
            if subject.task in LABEL_TASKS and (label := session_of(subject, user).memory_required) is not None:
                labels[subject] = label
    return subjects, labels


def _from_generation(benchmark: Benchmark) -> tuple[list[Vote], list[str]]:
    """The ratings that a run folder holds, and the models that wrote its data."""
    if benchmark._kind != "run" or benchmark._folder is None:
        return [], []
    run = RunFolder(benchmark._folder)
    votes = [vote_of(rating) for user in benchmark.user_ids for rating in run.ratings(user)]
    authors = [entry.model for role, own in run.read_manifest().models.items() if role != "judge" for entry in own]
    return [vote._replace(rater=Rater("model", f"generation's {vote.rater.name}")) for vote in votes], authors


def _judged(job: Job, benchmark: Benchmark, wanted: set[Subject]) -> tuple[list[Vote], dict[str, list[Failure]]]:
    votes: list[Vote] = []
    failures: dict[str, list[Failure]] = {}

    async def rate(user: User, client: Client) -> tuple[str, list[Vote | Failure]]:
        own = [(subject, judge) for subject in subjects_of(user) if subject in wanted for judge in client.panel()]
        return user.id, await together(or_failure(ask(judge, s, user), "quality", s.session_id) for s, judge in own)

    def take(rated: tuple[str, list[Vote | Failure]]) -> None:
        user, results = rated
        votes.extend(result for result in results if isinstance(result, Vote))
        if failed := [result for result in results if isinstance(result, Failure)]:
            failures[user] = failed

    async def rate_all(engine: LocalEngine) -> None:
        users = sorted({subject.user for subject in wanted})
        steps = (rate(benchmark[user], engine.client(user).in_stage("quality")) for user in users)
        await in_order(steps, engine.users_at_once(8), take)

    total = len(wanted) * len({model.name for model in job.role_models["judge"]})
    job.run_here(rate_all, lambda: Outlook(f"{len(votes)} of {total} ratings", lambda: total - len(votes)))
    return votes, failures


def _save(job: Job, votes: Sequence[Vote], subjects: Mapping[str, Subject]) -> None:
    """As a sheet's rows, so that `--ratings` takes them too."""
    ids = {subject: name for name, subject in subjects.items()}
    rows = [
        {"item": ids[subject], "rater": rater.name, "rater_kind": rater.kind}
        | {"answer": choices(subject.task)[not yes], "comment": comment, **subject._asdict()}
        for subject, rater, yes, comment in votes
    ]
    job.set_aside([RATINGS_FILE])
    if rows:
        with replacing(job.folder / RATINGS_FILE) as file:
            append_rows(file, rows)


def _caveats(votes: Sequence[Vote], authors: Sequence[str], benchmark: Benchmark) -> list[str]:
    raters = sorted({vote.rater for vote in votes})
    models = [
        rater.name.partition(" (")[2].removesuffix(")") or rater.name for rater in raters if rater.kind == "model"
    ]
    caveats = self_assessment(models, authors)
    if len(models) == len(raters):
        if len(models) > len(set(models)) == 1:
            caveats.append(ONE_MODEL)
        caveats.append("No person rated these items. `--sheet FILE.csv` draws them for one.")
    return [*caveats, f"The benchmark is partial: {benchmark.unfinished}."] if benchmark.unfinished else caveats
