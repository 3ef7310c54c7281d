"""What was held when, in the forms that judging needs."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from permem_gen.scoring.budget import HeldSpan
from permem_gen.scoring.traces import Trace

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


class Holdings:
    """What every trace of one user and one system held, with texts as their indices in one list."""

    def __init__(self, traces: list[Trace]) -> None:
        self.traces = traces
        self.texts = list(dict.fromkeys(span.text for trace in traces for span in trace.spans))
        self._sessions, column = len(traces[0].stored), {text: index for index, text in enumerate(self.texts)}
        self.spans: dict[tuple[int, int], list[HeldSpan]] = defaultdict(list)
        for row, trace in enumerate(traces):
            for span in trace.spans:
                self.spans[row, column[span.text]].append(span)
        ends = [
            (index, s.start, self._sessions if s.end is None else s.end)
            for (_, index), own in self.spans.items()
            for s in own
        ]
        self._ends = np.array(ends, dtype=np.intp).reshape(-1, 3).T

    def seen_between(self, first: int, last: int) -> Indices:
        index, start, end = self._ends
        return np.unique(index[(start <= last) & (end >= first)])

    def spans_of(self, row: int, texts: Indices) -> list[HeldSpan]:
        return [span for index in texts.tolist() for span in self.spans.get((row, index), [])]

    def covered(self, spans: list[HeldSpan]) -> Mask:
        """The sessions after which any of them was held."""
        held = np.zeros(self._sessions, dtype=bool)
        for span in spans:
            held[span.start : span.end] = True
        return held

    @cached_property
    def after_eviction(self) -> Indices:
        """By trace and session, the texts held, padded with an index past the last."""
        return self._table(lambda span: span.end)

    @cached_property
    def before_eviction(self) -> Indices:
        """With those that were written and evicted within the session."""
        return self._table(lambda span: span.start + 1 if span.end == span.start else span.end)

    def _table(self, end_of: Callable[[HeldSpan], int | None]) -> Indices:
        held: list[list[set[int]]] = [[set() for _ in range(self._sessions)] for _ in self.traces]
        for (row, index), spans in self.spans.items():
            for span in spans:
                for texts in held[row][span.start : end_of(span)]:
                    texts.add(index)
        width = max([1, *(len(texts) for own in held for texts in own)])
        padding = [len(self.texts)] * width
        return np.array([[[*texts, *padding][:width] for texts in own] for own in held], dtype=np.intp)
