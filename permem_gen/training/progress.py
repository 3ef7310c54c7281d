"""The progress line of `train`."""

import time
from collections.abc import Callable, Iterable

from permem_gen.core.display import dollars, duration
from permem_gen.jobs.progress import notify
from permem_gen.llm.ledger import Meter
from permem_gen.training.folder import Figures


class TrainingProgress:
    def __init__(self, show: Callable[[str], None] | None, notes: Iterable[str]) -> None:
        self.meter: Meter | None = None
        self.notes = list(notes)
        self._show = show
        self._model = ""
        self._parts: list[str] = []
        self._first_step: tuple[int, float] | None = None

    def begin(self, model: str) -> None:
        self._model = model

    def doing(self, what: str) -> None:
        self._parts, self._first_step = [what], None
        self.refresh()

    def step(self, stage: str, step: int, steps: int, figures: Figures) -> None:
        self._first_step = first, began = self._first_step or (step, time.monotonic())
        self._parts = [f"{stage} {step}/{steps}", *(f"{name} {value:.3f}" for name, value in figures.items())]
        if step > first:
            self._parts.append(f"about {duration((steps - step) * (time.monotonic() - began) / (step - first))} more")
        self.refresh()

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            if self._show:
                notify(text)

    def refresh(self) -> None:
        if self._show:
            spent = [f"{self.meter.calls:,} calls", f"cost {dollars(self.meter.cost)}"] if self.meter else []
            self._show(" | ".join([self._model, *self._parts, *spent]))
