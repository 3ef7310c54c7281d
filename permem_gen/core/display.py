"""Plain text for a person: tables, sums of money, durations, and notices on stderr."""

import sys
from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[object]], *, labels: int = 1) -> str:
    """The first `labels` columns are set to the left, and the figures to the right."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(cell.ljust(widths[n]) if n < labels else cell.rjust(widths[n]) for n, cell in enumerate(row)).rstrip()
        for row in cells
    )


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
