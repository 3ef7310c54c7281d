"""Rows from CSV and TSV, as spreadsheets save them and people type them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from permem_gen.core.errors import InputError
from permem_gen.core.tables.row import Row, check_columns, column_key

MAX_CELL_CHARACTERS = 2**22

DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)
_UNIT = re.compile(r"[(\[][\w %$€£/.]{1,20}[)\]]|[-–%$€£]|years?|yrs|text|string|number|integer|kg|cm|usd|eur", re.I)
_ROWS_TO_SNIFF = 50
_CHARACTERS_TO_SNIFF = 2**20
_LONGEST_COLUMN_NAME = 100


class _Line(NamedTuple):
    number: int  # as a spreadsheet counts rows
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def delimited_rows(text: str, name: str, known_columns: Collection[str]) -> Iterator[Row]:
    if declared := _SEPARATOR_LINE.match(text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        sample = text[:_CHARACTERS_TO_SNIFF]
        delimiter = max(DELIMITERS, key=lambda candidate: _fit(sample, candidate, known_columns))
    records = _records(text, delimiter, name)
    top = list(islice(records, _ROWS_TO_SNIFF))
    if not top:
        return
    header = _header(top, known_columns)
    check_columns(header.filled, f"{name}, row {header.number}")
    body = top[top.index(header) + 1 :]
    if len(body) > 1 and all(map(_UNIT.fullmatch, body[0].filled)):
        raise InputError(f"{name}, row {body[0].number} holds units or types, not data. Delete that row.")
    for part in (body, records):
        for record in part:
            if record.filled != header.filled:  # files that were joined repeat their header
                yield _row(record, header, f"{name}, row {record.number}")


def _row(record: _Line, header: _Line, where: str) -> Row:
    values = dict.fromkeys(header.filled, "")
    for position, cell in enumerate(record.cells):
        column = header.cells[position] if position < len(header.cells) else ""
        if column:
            values[column] = cell
        elif cell and not (position == 0 and cell.isdigit()):  # pandas and R write unnamed row numbers
            raise InputError(
                f"{where}: cell {position + 1} ({cell[:40]!r}) has no column name in row {header.number}. "
                "Name the column, or put quotes around text that contains the separator."
            )
    return Row(values, where)


def _records(text: str, delimiter: str, name: str) -> Iterator[_Line]:
    """Every record that is not blank, with its cells trimmed."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = io.StringIO(_unpad_quoted_cells(text, delimiter))
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, strict=True), 1):
            if any(trimmed := [cell.strip() for cell in cells]):
                yield _Line(number, trimmed)
    except csv.Error as error:
        cause = (
            f"a cell has more than {MAX_CELL_CHARACTERS:,} characters. Shorten it, or close its quote."
            if "field limit" in str(error)
            else 'a quote is not closed where its cell ends. Close it, and write a quote inside a cell as "".'
        )
        raise InputError(f"{name}, row {number + 1}: {cause}") from error


def _unpad_quoted_cells(text: str, delimiter: str) -> str:
    """Strict parsing finds unclosed quotes, but would also refuse harmless spaces around closed ones."""
    edge = re.escape(delimiter)
    padding = rf"[^\S\n{edge}]*+"
    return re.sub(rf'(?<![^\n{edge}]){padding}("(?:[^"]++|"")*+"){padding}(?![^\n{edge}])', r"\1", text)


def _fit(sample: str, delimiter: str, known_columns: Collection[str]) -> tuple[int, bool, float, int]:
    """How much the text looks like a table under this delimiter. More is better."""
    top: list[_Line] = []
    with suppress(InputError):  # a wrong delimiter breaks quoting, and so may the end of the sample
        top.extend(islice(_records(sample, delimiter, ""), _ROWS_TO_SNIFF))
    if not top:
        return 0, False, 0, 0
    header = _header(top, known_columns)
    body = top[top.index(header) + 1 :]
    aligned = sum(len(record.cells) == len(header.cells) for record in body) / max(len(body), 1)
    return _known_in(header, known_columns), len(header.cells) > 1, aligned, len(header.filled)


def _header(top: list[_Line], known_columns: Collection[str]) -> _Line:
    """The record with the most known names, or else the first that is not a title."""
    named = max(top, key=lambda record: _known_in(record, known_columns))
    if _known_in(named, known_columns) and all(_is_title(record, named) for record in top[: top.index(named)]):
        return named
    for position, record in enumerate(top[:-1]):
        if _could_be_header(record):
            return record if all(_is_title(above, record) for above in top[:position]) else top[0]
    return top[0]


def _known_in(record: _Line, known_columns: Collection[str]) -> int:
    return sum(len(cell) <= _LONGEST_COLUMN_NAME and column_key(cell) in known_columns for cell in record.filled)


def _could_be_header(record: _Line) -> bool:
    names = record.filled
    is_value = (len(cell) > _LONGEST_COLUMN_NAME or cell[0].isdigit() or cell.endswith((".", ":")) for cell in names)
    return len(names) > 1 and not names[0].startswith("#") and not any(is_value)


def _is_title(record: _Line, header: _Line) -> bool:
    is_narrow = len(record.filled) == 1 or len(record.filled) < len(header.filled)
    return is_narrow or record.filled[0].startswith("#") or record.number < header.number - 1


def as_text_cell(text: str) -> str:
    """With the apostrophe that keeps a spreadsheet from running it as a formula."""
    return re.sub(r"\A(?=\s*[=+\-@])", "'", text)


def from_text_cell(cell: str) -> str:
    return re.sub(r"\A'(?=\s*[=+\-@])", "", cell)
