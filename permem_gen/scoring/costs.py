"""Each system's calls, tokens, cost and latency: its steps, priced from the journal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from permem_gen.llm.journal import CallTotal
from permem_gen.scoring.plugins.metering import Step, StepKind
from permem_gen.scoring.results import Cell, SystemCost


@dataclass
class _Sums:
    steps: Counter[StepKind] = field(default_factory=Counter)
    seconds: dict[StepKind, float] = field(default_factory=lambda: defaultdict(float))
    calls: dict[str, StepKind] = field(default_factory=dict)
    embedded: int = 0


class Costs:
    def __init__(self) -> None:
        self._sums: dict[str | Cell, _Sums] = defaultdict(_Sums)

    def add(self, owner: str | Cell, steps: list[Step]) -> None:
        """`owner` is a gate's name, or a memory system's cell."""
        sums = self._sums[owner]
        for step in steps:
            sums.steps[step.kind] += 1
            sums.seconds[step.kind] += step.seconds
            sums.calls |= dict.fromkeys(step.calls, step.kind)
            sums.embedded += step.embedded

    def callers(self) -> set[str]:
        return {_system(owner) for owner, sums in self._sums.items() if sums.calls}

    def priced(self, totals: Mapping[str, CallTotal], unmetered: list[str], *, in_waves: bool) -> Iterator[SystemCost]:
        """A call counts in full for every cell that needs it, though it was paid for once."""
        for owner, sums in self._sums.items():
            own = [totals[call] for call in sums.calls if call in totals]
            journalled = len(own) == len(sums.calls)
            known = journalled and _system(owner) not in unmetered
            timed = journalled and not (in_waves and own)  # the wait for a batch says nothing of a model's speed
            prices = [total.cost for total in own if total.cost is not None]
            yield SystemCost(
                system=_system(owner),
                cell=owner if isinstance(owner, Cell) else None,
                calls=sum(total.tries for total in own) if known else None,
                input_tokens=sum(total.input_tokens for total in own) if known else None,
                output_tokens=sum(total.output_tokens for total in own) if known else None,
                cost=sum(prices) if known and len(prices) == len(own) else None,
                texts_embedded=sums.embedded,
                write_seconds=_latency(sums, "write", totals) if timed else None,
                search_seconds=_latency(sums, "search", totals) if timed else None,
            )


def _latency(sums: _Sums, kind: StepKind, totals: Mapping[str, CallTotal]) -> float | None:
    """With each call's time as it was when it was made, so that a replay does not look quick."""
    model = sum(totals[call].seconds for call, made_in in sums.calls.items() if made_in == kind)
    return (sums.seconds[kind] + model) / sums.steps[kind] if sums.steps[kind] else None


def _system(owner: str | Cell) -> str:
    return owner.memory if isinstance(owner, Cell) else owner
