"""Audits a benchmark, with a model as well if one is named."""

from pathlib import Path
from typing import Any

from permem_gen.auditing.audit import Audit, audit
from permem_gen.auditing.review import Review
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.loading import load_sessions
from permem_gen.core.errors import InputError
from permem_gen.core.records import Failure
from permem_gen.jobs.engine import LocalEngine, in_order
from permem_gen.jobs.job import Job
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.usage import Usage
from permem_gen.scoring.settings import score_settings

_RESULT = "audit.json"


class AuditRun(Audit):
    unfinished: str | None
    """What the benchmark still lacks."""
    model: str | None = None
    failures: dict[str, list[Failure]] = {}
    """By user, the model calls that gave no verdict."""
    usage: list[Usage] = []


def run_audit(source: str, *, out: Path | None, language: str | None, config: Path | None, **flags: Any) -> AuditRun:
    settings = score_settings(config, flags)
    with_model = settings.names_a_model("judge")
    if flags.get("api_base") and not with_model:
        raise InputError("--api-base needs --model, since an audit calls a model only when one is named.")
    if with_model and out is None:
        raise InputError("An audit with a model needs --out DIR, where its replies are kept so that it can resume.")
    benchmark = load_sessions(source, settings.cutoffs)
    result = AuditRun(checks=audit(benchmark, language=language).checks, unfinished=benchmark.unfinished or None)
    if out is None:
        return result
    job = Job(out, settings, ["judge"] if with_model else [], Prompts(["audit"], settings.prompts, {}))
    with job.claimed():
        if with_model:
            review = _reviewed(job, benchmark, language or benchmark.language)
            found = {"checks": result.checks + review.checks(), "failures": review.failures, "usage": job.usage()}
            result = result.model_copy(update=found | {"model": job.models()["judge"]["model"]})
        job.save(_RESULT, result)
    return result


def _reviewed(job: Job, benchmark: Benchmark, language: str | None) -> Review:
    review = Review(language)

    async def read_all(engine: LocalEngine) -> None:
        steps = (review.read(user, engine.client(user.id).in_stage("audit")) for user in benchmark)
        await in_order(steps, engine.users_at_once(2), review.add)

    job.run_here(read_all, lambda: job.users_done(benchmark.user_ids, review.users))
    return review
