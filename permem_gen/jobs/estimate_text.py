"""A dry run's result."""

from collections.abc import Callable

from permem_gen.core.display import dollars, duration, table
from permem_gen.core.records import Record


class Range(Record):
    low: float
    expected: float
    high: float

    def __add__(self, other: "Range") -> "Range":
        return Range(low=self.low + other.low, expected=self.expected + other.expected, high=self.high + other.high)


class Line(Record):
    stage: str
    model: str
    observed: bool
    """Whether the size and speed of a call come from this job's earlier calls."""
    calls: Range
    input_tokens: Range
    output_tokens: Range
    cost: Range | None
    seconds: Range
    cache_saving: float = 0
    """What the provider's prompt cache is expected to save. `cost` allows for it."""


class Forecast(Record):
    lines: list[Line]
    spent: float | None
    waves: int | None
    notes: list[str]


def forecast_text(forecast: Forecast) -> str:
    if not (lines := forecast.lines):
        return "\n".join([*forecast.notes, "No call is needed."])
    figures = [[line.calls, line.input_tokens, line.output_tokens, line.cost, line.seconds] for line in lines]
    names = [[line.stage, line.model, "observed" if line.observed else "typical"] for line in lines]
    total = [_sum(list(column)) for column in zip(*figures, strict=True)]
    styles: list[Callable[[float], str]] = [_count, _count, _count, dollars, duration]
    shown = len(styles) - (forecast.waves is not None)  # a wave takes as long as its provider likes
    rows = [
        [*name, *list(map(_span, ranges, styles))[:shown]]
        for name, ranges in zip([*names, ["total", "", ""]], [*figures, total], strict=True)
    ]
    header = ["Stage", "Model", "Sizes", "Calls", "Tokens in", "Tokens out", "Cost", "Time"][: 3 + shown]
    calls, cost = total[0], total[3]
    summary = f"Still to do: about {calls.expected if calls else 0:,.0f} calls"
    summary += f", for about {dollars(cost.expected)}." if cost else ". A price is unknown: give it under [prices]."
    ending = [summary, *([f"Spent so far: {dollars(forecast.spent)}."] if forecast.spent else [])]
    if (saving := sum(line.cache_saving for line in lines)) > 0:
        ending.append(f"That allows for about {dollars(saving)} saved by the provider's prompt cache.")
    if forecast.waves is not None:
        ending.append(f"Expect about {forecast.waves} waves, and more with retries and redos.")
    return "\n".join([table(header, rows, labels=3), "", *ending, *forecast.notes])


def _sum(ranges: list[Range | None]) -> Range | None:
    known = [each for each in ranges if each]
    return sum(known[1:], known[0]) if len(known) == len(ranges) else None


def _span(span: Range | None, style: Callable[[float], str]) -> str:
    return f"{style(span.low)} - {style(span.high)}" if span else "unknown"


def _count(count: float) -> str:
    return f"{count / 1e6:.1f}M" if count >= 1e6 else f"{count:,.0f}"
