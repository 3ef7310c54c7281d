"""Progress on stderr: one live line on a terminal, and plain lines anywhere else."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from permem_gen.core.display import dollars, duration
from permem_gen.llm.ledger import Meter

_LOOK_EVERY = 0.25
_PLAIN_LINE_EVERY = 15
_REPLIES_BEFORE_A_FORECAST = 10


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@asynccontextmanager
async def showing(meter: Meter, outlook: Callable[[], tuple[str, float | None]]) -> AsyncIterator[None]:
    """`outlook` gives what is done, in words, and about how many replies are still needed."""
    watcher = asyncio.create_task(_watch(meter, outlook))
    try:
        yield
    finally:
        watcher.cancel()
        await asyncio.wait([watcher])


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Yields a function to call with the line whenever it changes."""
    spinner, last_printed = Spinner("dots"), 0.0

    def print_now_and_then(line: str) -> None:
        nonlocal last_printed
        if not last_printed or time.monotonic() - last_printed >= _PLAIN_LINE_EVERY:
            notify(line)
            last_printed = time.monotonic()

    if sys.stderr.isatty():
        with Live(spinner, console=Console(stderr=True), transient=True):
            yield lambda line: spinner.update(text=Text(line))
    else:
        yield print_now_and_then


async def _watch(meter: Meter, outlook: Callable[[], tuple[str, float | None]]) -> None:
    first_reply = 0.0
    with status_line() as show:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            now = time.monotonic()
            # The clock starts at the first reply, so that loading a model does not count as slowness.
            first_reply = first_reply or (now if meter.fresh_replies else 0)
            show(_line(meter, *outlook(), now - first_reply))


def _line(meter: Meter, done: str, replies_left: float | None, seconds: float) -> str:
    stages = ", ".join(stage for stage, waiting in meter.in_flight_by_stage.items() if waiting) or "working"
    parts = [stages, done, f"{meter.calls:,} calls", f"{meter.tokens:,} tokens", f"cost {dollars(meter.cost)}"]
    if replies_left is not None and meter.fresh_replies >= _REPLIES_BEFORE_A_FORECAST and seconds >= 1:
        parts.append(f"about {duration(replies_left * seconds / meter.fresh_replies)} left")
    else:
        parts.append("time left not known yet")
    return " | ".join(parts + [f"retrying {meter.trouble}"] * bool(meter.trouble))
