"""The figures and tables of the page's first view."""

from collections.abc import Sequence
from typing import Any

from permem_gen.auditing.audit import Audit
from permem_gen.benchmark.summary import Spread, Statistics
from permem_gen.core.display import dollars
from permem_gen.generation.quality_summary import Quality
from permem_gen.llm.usage import Usage
from permem_gen.scoring.results_text import Table

_MOST_FINDINGS = 200
_TOTALS = {"sessions": "Sessions", "reference_memories": "Reference memories", "tokens": "Tokens"}


def totals(statistics: Statistics) -> list[tuple[str, int]]:
    measures = statistics.dynamic or statistics.static
    sums = [(name, round(measures[key].mean * statistics.users)) for key, name in _TOTALS.items() if key in measures]
    return [("Users", statistics.users), *sums]


def size_table(statistics: Statistics) -> dict[str, Any]:
    static, dynamic = statistics.static, statistics.dynamic
    variants = {"Static": static, "Dynamic": dynamic} if dynamic else {"All sessions": static}
    rows = [
        [measure.replace("_", " ").capitalize(), *(_spread(column.get(measure)) for column in variants.values())]
        for measure in dynamic or static
    ]
    return Table("Size per user: mean (least to most)", ["Measure", *variants], rows, 1)._asdict()


def quality_summary(quality: Quality) -> dict[str, Any]:
    raters = sorted({rater for item in quality.items for rater in item.pass_rate_by_rater})
    rows = []
    for item in quality.items:
        rates = [item.pass_rate, *map(item.pass_rate_by_rater.get, raters)]
        shares = ["-" if rate is None else f"{rate:.1%}" for rate in rates]
        rows.append([item.item.capitalize(), str(item.rated), *shares, "-" if item.ac1 is None else f"{item.ac1:.3f}"])
    table = Table("Quality, as rated by models", ["Item", "Rated", "Pass rate", *raters, "Gwet's AC1"], rows, 1)
    return {"table": table._asdict(), "caveats": quality.remarks}


def audit_checks(audit: Audit) -> list[dict[str, Any]]:
    return [
        check.model_dump(include={"title", "status", "summary"})
        | {"findings": check.findings[:_MOST_FINDINGS], "unlisted": max(0, len(check.findings) - _MOST_FINDINGS)}
        for check in audit.checks
    ]


def cost_table(title: str, usage: Sequence[Usage]) -> dict[str, Any] | None:
    if not usage:
        return None
    counts = [(u.calls, u.calls - u.good_replies, u.input_tokens, u.output_tokens) for u in usage]
    rows = [[u.stage, u.model, *(f"{n:,}" for n in row), dollars(u.cost)] for u, row in zip(usage, counts, strict=True)]
    costs = [u.cost for u in usage if u.cost is not None]
    total = dollars(sum(costs) if len(costs) == len(usage) else None)
    rows.append(["Total", "", *(f"{sum(column):,}" for column in zip(*counts, strict=True)), total])
    return Table(title, ["Stage", "Model", "Calls", "Failed", "Tokens in", "Tokens out", "Cost"], rows, 2)._asdict()


def _spread(spread: Spread | None) -> str:
    if spread is None:
        return "-"
    least, most, mean = (f"{n:,.0f}" if n >= 100 or n == round(n) else f"{n:.1f}" for _, n in spread)
    return mean if least == most else f"{mean} ({least} to {most})"
