"""Plain text for a person: tables, sums of money, durations, and notices on stderr."""

import sys
from collections.abc import Sequence
from typing import NamedTuple


class Table(NamedTuple):
    """It prints as plain text, and the report shows the same rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    labels: int = 1
    """How many of the first columns are names rather than figures."""
    title: str = ""

    def __str__(self) -> str:
        cells = [list(self.header), *([str(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        aligned = (
            [c.ljust(widths[n]) if n < self.labels else c.rjust(widths[n]) for n, c in enumerate(r)] for r in cells
        )
        return "\n".join(filter(None, [self.title, *("  ".join(row).rstrip() for row in aligned)]))


def table(header: Sequence[str], rows: Sequence[Sequence[object]], *, labels: int = 1) -> str:
    return str(Table(header, rows, labels))


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 1 or cost == 0 else f"${cost:.4f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def notify(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
