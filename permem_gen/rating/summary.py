"""Ratings and their agreement as plain text."""

from collections.abc import Sequence

from permem_gen.core.display import table
from permem_gen.core.statistics import CONFIDENCE, Estimate
from permem_gen.rating.comparison import HistoryGap, TaskResult
from permem_gen.rating.sheets import LABEL_TASKS

_LEGEND = f"In brackets: {CONFIDENCE:.0%} intervals over items. They are too narrow where few items differ."


def agreement_text(tasks: Sequence[TaskResult], gaps: Sequence[HistoryGap]) -> str:
    tables = [text for task in tasks for text in _tables(task)]
    rows = [[g.rater, g.items, *(_shown(part, ".3f") for part in (g.one_chat, g.with_history, g.gap))] for g in gaps]
    if rows:
        tables.append(table(["Label accuracy", "Items", "From one chat", "With the history", "Gap"], rows))
    return "\n\n".join([*tables, _LEGEND] if tables else [])


def _tables(result: TaskResult) -> list[str]:
    title = result.task.capitalize()
    rates = [[f"{own.rater_kind}: {own.rater}", own.items, _shown(own.pass_rate, ".1%")] for own in result.raters]
    if len(result.raters) > 1:
        rates.append(["all raters", result.items, _shown(result.pass_rate, ".1%")])
    pairs = [
        [" / ".join(pair.raters), pair.items, _shown(pair.same_answer, ".1%"), _shown(pair.ac1, ".3f")]
        for pair in result.pairs
    ]
    if len(result.raters) > 2:
        pairs.append(["all raters", result.items, "", _shown(result.ac1, ".3f")])
    tables = [table([f"{title} ratings", "Items", "Stored" if result.task in LABEL_TASKS else "Passed"], rates)]
    if pairs:
        tables.append(table([f"{title} agreement", "Items", "Same answer", "Gwet's AC1"], pairs))
    return tables


def _shown(estimate: Estimate | None, form: str) -> str:
    if estimate is None:
        return "-"
    interval = "" if estimate.low is None else f" [{estimate.low:{form}}, {estimate.high:{form}}]"
    return f"{estimate.value:{form}}{interval}"
