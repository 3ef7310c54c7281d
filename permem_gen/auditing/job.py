"""Audits a benchmark, with a model as well if one is named."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from permem_gen.auditing.audit import Audit, audit
from permem_gen.auditing.review import Review
from permem_gen.benchmark.dataset import Benchmark, require_sessions
from permem_gen.benchmark.loading import load
from permem_gen.core.errors import InputError
from permem_gen.core.files import JOURNAL, write_record
from permem_gen.core.records import Failure
from permem_gen.jobs.folder import calling, output_folder, set_aside
from permem_gen.jobs.loop import run_to_end
from permem_gen.llm.journal import read_usage
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.usage import Usage
from permem_gen.scoring.settings import ScoreSettings, names_a_judge, score_settings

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
    if flags.get("api_base") and not names_a_judge(settings):
        raise InputError("--api-base needs --model, since an audit calls a model only when one is named.")
    if names_a_judge(settings) and out is None:
        raise InputError("An audit with a model needs --out DIR, where its replies are kept so that it can resume.")
    benchmark = load(source, cutoffs=settings.cutoffs)
    require_sessions(benchmark)
    with output_folder(out) if out else nullcontext() as folder:
        result = AuditRun(checks=audit(benchmark, language=language).checks, unfinished=benchmark.unfinished or None)
        if folder and names_a_judge(settings):
            result = _reviewed(result, benchmark, language or benchmark.language, settings, folder)
        if folder:
            set_aside(folder, [_RESULT])
            write_record(folder / _RESULT, result)
    return result


def _reviewed(
    result: AuditRun, benchmark: Benchmark, language: str | None, settings: ScoreSettings, folder: Path
) -> AuditRun:
    role_models, prompts = RoleModels(settings, ["judge"]), Prompts(["audit"], settings.prompts, {})
    review, done = Review(language), list[str]()

    async def run() -> None:
        async with calling(
            folder, settings, role_models, prompts, lambda _: (f"{len(done)} of {len(benchmark)} users", None)
        ) as client_for:
            for user in benchmark:
                await review.read(user, client_for(user.id).in_stage("audit"))
                done.append(user.id)

    run_to_end(run())
    return AuditRun(
        checks=result.checks + review.checks(),
        unfinished=result.unfinished,
        model=role_models["judge"][0].name,
        failures=review.failures,
        usage=read_usage(folder / JOURNAL),
    )
