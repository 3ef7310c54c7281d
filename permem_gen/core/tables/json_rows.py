"""Rows from JSON and JSONL. The content decides which it is, since files are often named for the other."""

import json
import re
from collections.abc import Iterator
from typing import Any

from permem_gen.core.errors import InputError
from permem_gen.core.tables.row import Row, checked_row, column_key, too_deep

_BETWEEN_DOCUMENTS = re.compile(r"[\s,]*")


def json_rows(text: str, name: str) -> Iterator[Row]:
    for item, where in json_items(text, name):
        if not isinstance(item, dict):
            found = json.dumps(item)[:40]
            raise InputError(f'{where}: expected an object such as {{"column": "value"}}, but found {found}.')
        if item:
            yield checked_row(item, where)


def json_items(text: str, name: str, *, unwrap: bool = True) -> Iterator[tuple[Any, str]]:
    """Each line of JSONL or item of a JSON array, with where it is. With `unwrap`, the array may be in an object."""
    documents = list(_documents(text, name))
    if len(documents) == 1:
        items = _array_in(documents[0][0], wrapped=unwrap and not name.lower().endswith((".jsonl", ".ndjson")))
        if items is not None:
            return ((item, f"{name}, item {number}") for number, item in enumerate(items, 1))
    return iter(documents)


def _array_in(document: Any, *, wrapped: bool) -> list[Any] | None:
    """The array that the document is or wraps. None if the document is itself one row."""
    if isinstance(document, list):
        return document
    if not wrapped or not isinstance(document, dict):
        return None
    arrays = [value for value in document.values() if isinstance(value, list)]
    if len(document) == len(arrays) == 1:
        return arrays[0]
    tables = [array for array in arrays if array and all(isinstance(item, dict) for item in array)]
    if len(tables) == 1 and _wraps(document, tables[0]):
        return tables[0]
    if _is_keyed_by_id(document):
        return [row if "id" in map(column_key, row) else {"id": key, **row} for key, row in document.items()]
    return None


def _wraps(document: dict[str, Any], table: list[Any]) -> bool:
    """A wrapper is mostly its rows, or has only notes such as a count. A row with a table in it has an id or prose."""
    rest = {key: value for key, value in document.items() if value is not table}
    has_prose = any(isinstance(value, str) and value.count(" ") >= 3 for value in rest.values())
    is_like_a_row = has_prose or any(column_key(key) in ("id", "uuid") for key in rest)
    return not is_like_a_row or len(str(table)) > 3 * len(str(rest))


def _is_keyed_by_id(document: dict[str, Any]) -> bool:
    """Whether the values are objects with a column in common, as in {"ana": {...}, "bo": {...}}."""
    rows = list(document.values())
    return len(rows) > 1 and all(isinstance(row, dict) for row in rows) and bool(set(rows[0]).intersection(*rows))


def _documents(text: str, name: str) -> Iterator[tuple[Any, str]]:
    # Not strict: a tab or line break typed inside a string means itself.
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_DOCUMENTS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start, where = gap.end(), f"{name}, line {line}"
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{where}: not valid JSON. {error.msg.removesuffix(' at')} at line {error.lineno}, "
                f"column {error.colno}, near {text[max(error.pos - 15, start) : error.pos + 15]!r}."
            ) from error
        except RecursionError as error:
            raise too_deep(where) from error
        except ValueError as error:
            raise InputError(f"{where}: {error}.") from error
        yield document, where


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values and values[key] != value:
            raise ValueError(f"the key {key!r} has two values in one object. Remove one")
        values[key] = value
    return values
