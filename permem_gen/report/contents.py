"""Gathers all that the page shows."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from permem_gen.auditing.audit import audit
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.summary import Statistics, size_table, stats
from permem_gen.generation.quality_summary import Quality, quality_table
from permem_gen.llm.usage import Usage, usage_rows
from permem_gen.rating.sheets import draw_sample
from permem_gen.report.agreement import agreement_tables, people_answer, read_ratings
from permem_gen.report.answers import audit_answer, history_answer
from permem_gen.report.checks import listed_checks
from permem_gen.report.document import document, packed
from permem_gen.report.paths import PathHider
from permem_gen.report.scores.contents import Scores
from permem_gen.report.tables import page_table
from permem_gen.report.users import sample_note, shown_users

_TOTALS = {"sessions": "Sessions", "reference_memories": "Reference memories", "tokens": "Tokens"}


def page(
    benchmark: Benchmark,
    results: Sequence[Path],
    ratings: Sequence[Path],
    quality: Quality | None,
    usage: Sequence[Usage],
) -> str:
    """`quality` and `usage` are those of the run that made the benchmark, where they are known."""
    scores = Scores(results, benchmark) if results else None
    rated = read_ratings(ratings, benchmark) if ratings else None
    users, statistics, audited = shown_users(benchmark), stats(benchmark), audit(benchmark)
    about = {"benchmark": benchmark.name}
    if benchmark.unfinished:
        about["coverage"] = f"partial: {benchmark.unfinished}"
    hide = PathHider([row.model for row in usage])
    usage = [row.model_copy(update={"model": hide(row.model)}) for row in usage]
    summary: dict[str, Any] = {
        "name": benchmark.name,
        "about": about,
        "version": version("permem-gen"),
        "notes": ([f"This benchmark is unfinished: {benchmark.unfinished}."] if benchmark.unfinished else [])
        + [f"In the data: {count:,} {what}." for what, count in benchmark.anomalies.items()],
        "sampled": sample_note(len(users), len(benchmark)) if len(users) < len(benchmark) else None,
        "answers": {
            "audit": audit_answer(audited)._asdict(),
            "history": history_answer(audited, rated.history_gaps if rated else [])._asdict(),
            "people": people_answer(rated)._asdict(),
        },
        "totals": _totals(statistics),
        "size": page_table(size_table(statistics), about),
        "audit": listed_checks(audited),
        "users": [user.card for user in users],
        "results": scores.summary() if scores else None,
    }
    if quality:
        summary["quality"] = {"table": page_table(quality_table(quality), about), "caveats": hide(quality.remarks)}
    if rated:
        tables = [page_table(table, about) for table in agreement_tables(rated)]
        summary["agreement"] = {"tables": tables, "caveats": rated.caveats}
    if usage:
        summary["cost"] = page_table(usage_rows(usage, "Cost of generation, by stage"), about)
    items = [item.model_dump(include={"id", "text", "question", "choices"}) for item in draw_sample(benchmark)]
    payloads = {"items": packed(items)}
    payloads |= {f"user-{index}": user.payload for index, user in enumerate(users)}
    if scores:
        own_scores = scores.by_user([user.card.id for user in users])
        payloads |= {f"scores-{index}": packed(own) for index, own in enumerate(own_scores)}
    return document(benchmark.name, packed(summary), payloads)


def _totals(statistics: Statistics) -> list[tuple[str, int]]:
    measures = statistics.dynamic or statistics.static
    sums = [(name, round(measures[key].mean * statistics.users)) for key, name in _TOTALS.items() if key in measures]
    return [("Users", statistics.users), *sums]
