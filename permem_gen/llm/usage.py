"""What a job has asked of its models, and what that cost."""

from collections.abc import Sequence

from permem_gen.core.display import Table, dollars
from permem_gen.core.records import Record
from permem_gen.llm.adaptations import ADAPTATIONS


class Usage(Record):
    """What one model was asked in one stage, over every attempt at a job."""

    stage: str
    model: str
    calls: int
    good_replies: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None
    """In US dollars, or None where the price is unknown."""
    unanswered_cost: float
    """The most that calls cut off by a kill or a timeout can have cost on top."""
    seconds: float
    """The calls' durations, added up."""
    cache_saving: float = 0
    """How much more it would have cost without the provider's prompt cache."""
    adaptations: list[str] = []
    """How requests were changed to suit the model's endpoint."""


def usage_rows(usage: Sequence[Usage], title: str = "") -> Table:
    counts = [(u.calls, u.calls - u.good_replies, u.input_tokens, u.cached_tokens, u.output_tokens) for u in usage]
    rows = [[u.stage, u.model, *(f"{n:,}" for n in row), dollars(u.cost)] for u, row in zip(usage, counts, strict=True)]
    costs = [u.cost for u in usage if u.cost is not None]
    total = dollars(sum(costs) if len(costs) == len(usage) else None)
    rows.append(["total", "", *(f"{sum(column):,}" for column in zip(*counts, strict=True)), total])
    return Table(["Stage", "Model", "Calls", "Failed", "Tokens in", "Cached", "Tokens out", "Cost"], rows, 2, title)


def usage_table(usage: Sequence[Usage]) -> str:
    text = str(usage_rows(usage))
    if unanswered := sum(u.unanswered_cost for u in usage):
        text += f"\nCalls that were cut off or are in flight may cost up to {dollars(unanswered)} more."
    if saving := sum(u.cache_saving for u in usage):
        text += f"\nThe prompt cache {'saved' if saving > 0 else 'cost'} {dollars(abs(saving))}."
    adapted = dict.fromkeys((u.model, name) for u in usage for name in u.adaptations)
    return "\n".join([text, *(f"{model} {ADAPTATIONS[name]}." for model, name in adapted)])
