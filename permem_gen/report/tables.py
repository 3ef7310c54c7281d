"""A printed table as the page needs it: the same cells to show, and their numbers to save as CSV."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from permem_gen.core.display import Table

_Columns = dict[str, Sequence[object]]

_FIGURE = r"([+-]?\$?(?:\d[\d,]*)?\.?\d+%?)"
_NO_FIGURE = ("", "-", "unknown")
# How figures are printed, with the ending of each one's column.
_FORMS = {
    rf"{_FIGURE}": ("",),
    rf"{_FIGURE} ms": ("_ms",),
    rf"{_FIGURE}(?: \[{_FIGURE}, {_FIGURE}\])?": ("", "_low", "_high"),
    rf"{_FIGURE}(?: \({_FIGURE} to {_FIGURE}\))?": ("", "_min", "_max"),
    rf"{_FIGURE}/{_FIGURE}": ("", "_of"),
    rf"{_FIGURE} / {_FIGURE} / {_FIGURE}": ("_f1", "_fnr", "_fpr"),
}
_INTERVAL_IN_HEADER = re.compile(r" \[\d+%\]$")


def page_table(table: Table, about: Mapping[str, str]) -> dict[str, Any]:
    rows = [[str(cell) for cell in row] for row in table.rows]
    columns: _Columns = {}
    for index, heading in enumerate(table.header):
        cells = [row[index] for row in rows]
        own = (index >= table.labels and _figures(heading, cells)) or {_column_name(heading): cells}
        if heading in ("Budget", "In"):
            limits = {"entry_budget": _limits(cells, "entries"), "token_budget": _limits(cells, "tokens")}
            own |= {name: values for name, values in limits.items() if any(values)}
        columns |= {f"{name}_{index + 1}" if name in columns else name: values for name, values in own.items()}
    data = {"header": list(columns), "rows": list(zip(*columns.values(), strict=True))}
    return table._asdict() | {"rows": rows, "data": data, "about": about}


def _figures(heading: str, cells: list[str]) -> _Columns | None:
    """None unless every cell has one form. An interval has its columns even where one user gave no bounds."""
    for form, endings in _FORMS.items():
        matches = [re.fullmatch(form, cell) for cell in cells]
        if _INTERVAL_IN_HEADER.search(heading) and "_low" not in endings:
            continue
        if all(match or cell in _NO_FIGURE for match, cell in zip(matches, cells, strict=True)):
            name = _column_name(heading).removesuffix("".join(endings))
            figures = [match.groups(match[1] if "_min" in endings else "") if match else None for match in matches]
            return {name + end: [_number(own[n]) if own else None for own in figures] for n, end in enumerate(endings)}
    return None


def _number(text: str) -> float | None:
    """A percentage becomes a share."""
    digits = re.sub("[$,%]", "", text)
    if not digits:
        return None
    if text.endswith("%"):
        return float(Decimal(digits) / 100)
    return float(digits) if "." in digits else int(digits)


def _limits(cells: list[str], unit: str) -> list[float | None]:
    return [_number(found[1]) if (found := re.search(rf"(\d[\d,]*) {unit}", cell)) else None for cell in cells]


def _column_name(heading: str) -> str:
    return "_".join(re.findall(r"\w+", re.sub(r"['’]|,(?=\d)", "", _INTERVAL_IN_HEADER.sub("", heading)).lower()))
