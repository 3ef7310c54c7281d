"""Gathers all that the page shows."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from permem_gen.auditing.audit import Audit, audit
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.summary import Statistics, size_table, stats
from permem_gen.generation.quality_summary import Quality, quality_table
from permem_gen.llm.usage import Usage, usage_rows
from permem_gen.rating.sheets import draw_sample
from permem_gen.report.document import document, packed
from permem_gen.report.paths import PathHider
from permem_gen.report.scores import Scores
from permem_gen.report.users import sample_note, shown_users

_MOST_FINDINGS = 200
_TOTALS = {"sessions": "Sessions", "reference_memories": "Reference memories", "tokens": "Tokens"}


def page(benchmark: Benchmark, results: Path | None, quality: Quality | None, usage: Sequence[Usage]) -> str:
    """`quality` and `usage` are those of the run that made the benchmark, where they are known."""
    scores = Scores(results, benchmark) if results else None
    users = shown_users(benchmark)
    statistics = stats(benchmark)
    hide_paths = PathHider([row.model for row in usage])
    summary = {
        "name": benchmark.name,
        "version": version("permem-gen"),
        "notes": ([f"This benchmark is unfinished: {benchmark.unfinished}."] if benchmark.unfinished else [])
        + [f"In the data: {count:,} {what}." for what, count in benchmark.anomalies.items()],
        "sampled": sample_note(len(users), len(benchmark)) if len(users) < len(benchmark) else None,
        "totals": _totals(statistics),
        "size": size_table(statistics)._asdict(),
        "quality": hide_paths({"table": quality_table(quality)._asdict(), "caveats": quality.remarks})
        if quality
        else None,
        "cost": hide_paths(usage_rows(usage, "Cost of generation, by stage")._asdict()) if usage else None,
        "audit": _checks(audit(benchmark)),
        "users": [user.card for user in users],
        "results": scores.summary() if scores else None,
    }
    items = [item.model_dump(include={"id", "text", "question", "choices"}) for item in draw_sample(benchmark)]
    payloads = {"items": packed(items)}
    payloads |= {f"user-{index}": user.payload for index, user in enumerate(users)}
    if scores:
        own_scores = scores.by_user([user.card.id for user in users]).values()
        payloads |= {f"scores-{index}": packed(own) for index, own in enumerate(own_scores)}
    return document(benchmark.name, packed(summary), payloads)


def _totals(statistics: Statistics) -> list[tuple[str, int]]:
    measures = statistics.dynamic or statistics.static
    sums = [(name, round(measures[key].mean * statistics.users)) for key, name in _TOTALS.items() if key in measures]
    return [("Users", statistics.users), *sums]


def _checks(audit: Audit) -> list[dict[str, Any]]:
    return [
        check.model_dump(include={"title", "status", "summary"})
        | {"findings": check.findings[:_MOST_FINDINGS], "unlisted": max(0, len(check.findings) - _MOST_FINDINGS)}
        for check in audit.checks
    ]
