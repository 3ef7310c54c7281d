"""Reads rows from the tables that users bring: JSONL, JSON, CSV, TSV and Parquet."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError
from permem_gen.core.tables.delimited import delimited_rows
from permem_gen.core.tables.json_rows import json_rows
from permem_gen.core.tables.row import Row, column_key

__all__ = ["SUFFIXES", "Row", "column_key", "parse_rows", "read_rows", "without_fence"]

_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*_JSON, ".csv", ".tsv", ".parquet")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_rows(path: Path, *, known_columns: Collection[str] = ()) -> Iterator[Row]:
    """Every row that is not blank. CSV cells stay strings.

    `known_columns` are names, as `column_key` spells them, that tell a CSV header from the titles above it.
    """
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        from permem_gen.core.tables.polars_rows import LazyTable

        table = LazyTable(path)
        rows = table.take(range(table.size)).values()
        return (row for row in rows if any(value is not None for value in row.values.values()))
    if suffix in _WORKBOOKS:
        raise InputError(f'{path.name} is a workbook. Save the sheet as CSV ("CSV UTF-8") and use that file.')
    if suffix not in (*SUFFIXES, ".txt", "") and path.is_file():
        raise InputError(f"{path.name} is not a kind of table that can be read. Use one of: {', '.join(SUFFIXES)}.")
    return parse_rows(read_text(path), path.name, known_columns=known_columns)


def parse_rows(text: str, name: str, *, known_columns: Collection[str] = ()) -> Iterator[Row]:
    """Like `read_rows`, for the decoded text of the file called `name`."""
    suffix, text = Path(name).suffix.lower(), without_fence(text)
    if suffix in _JSON or (suffix not in SUFFIXES and text.lstrip().startswith(("{", "["))):
        return json_rows(text, name)
    return delimited_rows(text, name, known_columns)


def without_fence(text: str) -> str:
    """Blanks the code fence around a table copied from a chat, so that line numbers stay right."""
    opening = re.match(r"\s*```\w*(?=\n)", text)
    if not opening:
        return text
    return "\n" * opening[0].count("\n") + text[opening.end() :].rstrip().removesuffix("```")
