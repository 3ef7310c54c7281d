"""Gathers all that the page shows."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from permem_gen.auditing.audit import audit
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.summary import stats
from permem_gen.generation.quality_summary import Quality
from permem_gen.llm.usage import Usage
from permem_gen.rating.sheets import draw_sample
from permem_gen.report.document import document, packed
from permem_gen.report.overview import audit_checks, cost_table, quality_summary, size_table, totals
from permem_gen.report.paths import PathHider
from permem_gen.report.scores import Scores
from permem_gen.report.users import sample_note, shown_users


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
        "totals": totals(statistics),
        "size": size_table(statistics),
        "quality": hide_paths(quality_summary(quality)) if quality else None,
        "cost": hide_paths(cost_table("Cost of generation, by stage", usage)),
        "audit": audit_checks(audit(benchmark)),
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
