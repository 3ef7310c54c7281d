"""What a job will still cost, from a rehearsal in which a stand-in answers whatever the journal cannot."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from pathlib import Path

from permem_gen.jobs.engine import LocalEngine, Setup
from permem_gen.jobs.estimate_text import Forecast, Line, Range
from permem_gen.jobs.loop import run_to_end
from permem_gen.llm.backend import Tokens
from permem_gen.llm.catalogue import look_up
from permem_gen.llm.gateway import Gateway
from permem_gen.llm.journal import Journal, read_usage
from permem_gen.llm.ledger import Ledger, PendingCall
from permem_gen.llm.model import Model
from permem_gen.llm.settings import CallSettings
from permem_gen.llm.usage import Usage
from permem_gen.llm.waiting import all_waiting

Rehearse = Callable[[LocalEngine, int], Awaitable[object]]

_FRESH_USERS_REHEARSED = 8
_OBSERVED_REPLIES = 5
# Low and high, as multiples of the rehearsal's figure.
_CALLS = (0.9, 1.25)
_GUESSED_TOKENS = (0.5, 1.8)
_OBSERVED_TOKENS = (0.85, 1.25)
_REASONING_TOKENS = (50, 400, 1500)
_HOSTED_SECONDS = (1.0, 0, 0.02)  # for a call, a token read and a token written
_EMBEDDED_SECONDS = (0.0, 0.015, 0.08)


class _RehearsalLedger(Ledger):
    """It holds calls back only to count the waves that they would form."""

    def __init__(self, journal: Journal, settings: CallSettings, *, in_waves: bool) -> None:
        super().__init__(journal, settings)
        self._in_waves = in_waves
        self._wave: asyncio.Task[None] | None = None
        self.waves = 0

    async def admit(self, pending: PendingCall) -> int:
        if self._in_waves and (not self._wave or self._wave.done()):
            self._wave = asyncio.create_task(all_waiting())
            self.waves += 1
        await asyncio.shield(self._wave) if self._wave else await asyncio.sleep(0)
        return self._opened(await self._enter(pending), pending, None)


def forecast(setup: Setup, journals: Sequence[Path], users: int, rehearse: Rehearse, notes: list[str]) -> Forecast:
    """The first of `journals` is the job's own."""
    counts, waves = run_to_end(_rehearsed(setup, journals, users, rehearse))
    usage = [read_usage(path) for path in journals]
    observed = {(row.stage, row.model): row for rows in reversed(usage) for row in rows}
    models = {model.name: model for role in setup.role_models.opened.values() for model in role}
    lines = [
        _line(stage, models[name], n, observed.get((stage, name)), setup.settings)
        for (stage, name), n in counts.items()
    ]
    costs = [row.cost for row in usage[0] if row.cost is not None]
    return Forecast(lines=lines, spent=sum(costs) if len(costs) == len(usage[0]) else None, waves=waves, notes=notes)


async def _rehearsed(
    setup: Setup, journals: Sequence[Path], users: int, rehearse: Rehearse
) -> tuple[dict[tuple[str, str], list[float]], int | None]:
    """Calls, and tokens in, out and cached, by stage and model. A few fresh users stand for all the others."""
    settings = setup.settings.model_copy(update={"max_cost": None, "batch": False, "batch_files": None})
    with closing(Journal(None, journals)) as journal:
        ledger = _RehearsalLedger(journal, settings, in_waves=setup.settings.in_waves)
        engine = LocalEngine(Gateway(ledger, settings, setup.role_models), ledger.meter, setup)
        begun = min(users, journal.users())
        rehearsed = min(users, begun + _FRESH_USERS_REHEARSED)
        counts: dict[tuple[str, str], list[float]] = {}
        before: dict[tuple[str, str], list[float]] = {}
        deepest = 0
        for first, weight in ((begun, 1.0), (rehearsed, (users - begun) / max(1, rehearsed - begun))):
            if first and weight:
                await rehearse(engine, first)
            for row in journal.usage():
                key, now = (
                    (row.stage, row.model),
                    [float(row.calls), row.input_tokens, row.output_tokens, row.cached_tokens],
                )
                added = [weight * (new - old) for new, old in zip(now, before.get(key, [0] * 4), strict=True)]
                counts[key] = [a + b for a, b in zip(added, counts.get(key, [0] * 4), strict=True)]
                before[key] = now
            deepest, ledger.waves = max(deepest, ledger.waves), 0
    return counts, deepest if setup.settings.in_waves else None


def _line(stage: str, model: Model, counts: list[float], seen: Usage | None, settings: CallSettings) -> Line:
    calls, sizes = counts[0], [counts[1] / counts[0], counts[2] / counts[0]]
    thinking, spread, cached, seconds = (0, 0, 0), _GUESSED_TOKENS, counts[3] / max(1, counts[1]), None
    if seen and seen.good_replies >= _OBSERVED_REPLIES:
        sizes = [seen.input_tokens / seen.good_replies, seen.output_tokens / seen.good_replies]
        spread, cached = _OBSERVED_TOKENS, seen.cached_tokens / max(1, seen.input_tokens)
        seconds = seen.seconds / seen.good_replies / settings.concurrency
    elif model.settings.reasoning_effort or look_up(model.settings).reasons:
        thinking = _REASONING_TOKENS
    own, figures = model.settings, []
    for more_calls, more_tokens, thought in zip(
        (_CALLS[0], 1, _CALLS[1]), (spread[0], 1, spread[1]), thinking, strict=True
    ):
        n = calls * more_calls
        read, written = n * sizes[0] * more_tokens, n * (sizes[1] * more_tokens + thought)
        per_call, per_read, per_written = _EMBEDDED_SECONDS if own.embedded else _HOSTED_SECONDS
        guess = (n * per_call + read * per_read + written * per_written) / (1 if own.embedded else settings.concurrency)
        limits = [60 * n / (own.requests_per_minute or 1e99), 60 * (read + written) / (own.tokens_per_minute or 1e99)]
        cost = n * model.price.cost(_one_call(read / n, written / n, cached)) if model.price else 0
        figures.append((n, read, written, cost, max(guess if seconds is None else n * seconds * more_tokens, *limits)))
    ranges = [Range(low=low, expected=expected, high=high) for low, expected, high in zip(*figures, strict=True)]
    return Line(
        stage=stage,
        model=model.name,
        observed=seconds is not None,
        calls=ranges[0],
        input_tokens=ranges[1],
        output_tokens=ranges[2],
        cost=ranges[3] if model.price else None,
        seconds=ranges[4],
        cache_saving=calls * model.price.saving(_one_call(sizes[0], sizes[1], cached)) if model.price else 0,
    )


def _one_call(read: float, written: float, cached_share: float) -> Tokens:
    """Where a cache is in use, all that it does not hold is taken to be written to it."""
    cached = round(read * cached_share)
    return Tokens(round(read), round(written), cached, round(read) - cached if cached else 0)
