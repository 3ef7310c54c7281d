"""Progress on stderr: one live line on a terminal, and plain lines anywhere else."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from permem_gen.core.display import dollars, duration, notify
from permem_gen.llm.ledger import Meter

_LOOK_EVERY = 0.25
_PLAIN_LINE_EVERY = 15
_SECONDS_BEFORE_A_FORECAST = 5


class Outlook(NamedTuple):
    text: str
    """What is done, in words."""
    left: Callable[[], float | None] = lambda: None
    """About how many steps are left. It is first asked once the job has run for some seconds."""
    done: int | None = None
    """How many steps are done. Unless it is given, a step is a fresh reply."""


class Progress:
    """A job sets `outlook` and `meter`, and a thread of its own reads them."""

    def __init__(self, shown: bool) -> None:
        self.meter: Meter | None = None
        self.outlook: Callable[[], Outlook] = lambda: Outlook("starting")
        self._shown = shown
        self._first_seen = (0, 0.0)

    def say(self, message: str) -> None:
        if self._shown:
            notify(message)

    @contextmanager
    def showing(self) -> Iterator[None]:
        ended = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[ended], daemon=True)
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
            self._say_notices()

    def _say_notices(self) -> None:
        while self.meter and self.meter.notices:
            self.say(self.meter.notices.pop(0))

    def _watch(self, ended: threading.Event) -> None:
        spinner, next_plain_line = Spinner("dots"), 0.0
        live = self._shown and sys.stderr.isatty()
        with Live(spinner, console=Console(stderr=True), transient=True) if live else nullcontext():
            while self._shown and not ended.wait(_LOOK_EVERY):
                self._say_notices()
                line = self._line()
                spinner.update(text=Text(line))
                if not live and time.monotonic() >= next_plain_line:
                    notify(line)
                    next_plain_line = time.monotonic() + _PLAIN_LINE_EVERY

    def _line(self) -> str:
        outlook, meter = self.outlook(), self.meter
        parts = [outlook.text]
        if meter:
            stages = ", ".join(stage for stage, calls in list(meter.in_flight_by_stage.items()) if calls) or "working"
            parts = [
                stages,
                *parts,
                f"{meter.calls:,} calls",
                f"{meter.tokens:,} tokens",
                f"cost {dollars(meter.cost)}",
            ]
        parts.append(self._time_left(outlook, meter.fresh_replies if meter else 0))
        if meter and meter.trouble:
            parts.append(f"retrying {meter.trouble}")
        return " | ".join(parts)

    def _time_left(self, outlook: Outlook, replies: int) -> str:
        """The clock starts at the first step, so that loading a model does not count as slowness."""
        done, now = replies if outlook.done is None else outlook.done, time.monotonic()
        if not 0 < self._first_seen[0] <= done:
            self._first_seen = done, now
        steps, seconds = done - self._first_seen[0], now - self._first_seen[1]
        if steps and seconds >= _SECONDS_BEFORE_A_FORECAST and (left := outlook.left()) is not None:
            return f"about {duration(left * seconds / steps)} left"
        return "time left not known yet"
