"""A row of any table, and what every format guarantees about it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from permem_gen.core.errors import InputError

MAX_DEPTH = 32
MAX_COLUMNS = 2_000

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Row:
    values: dict[str, Any]
    where: str  # such as "people.csv, row 7", to start a message with

    def by_key(self) -> dict[str, Any]:
        """The values under their `column_key`, to look up however the header was typed."""
        return {column_key(column): value for column, value in self.values.items()}


@lru_cache(maxsize=4096)
def column_key(column: str) -> str:
    """One spelling for `Persona ID`, `persona-id`, `personaId` and `persona_id`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    return re.sub(r"[\s_-]+", "_", words.casefold()).strip("_")


def check_columns(columns: Iterable[str], where: str) -> None:
    seen: set[str] = set()
    for column in columns:
        if column_key(column) in seen:
            raise InputError(f"{where}: two columns are called '{column}'. Rename or remove one.")
        seen.add(column_key(column))
        if len(seen) > MAX_COLUMNS:
            raise InputError(f"{where}: more than {MAX_COLUMNS:,} columns. Keep only those that are needed.")


def checked_row(values: Mapping[str, Any], where: str) -> Row:
    """A row of nested values that is safe to walk, and to write as UTF-8."""
    check_columns(values, where)
    return Row({column.strip(): value for column, value in writable(values, where).items()}, where)


def writable(value: Any, where: str, depth: int = 0) -> Any:
    """The value without NULs, and with U+FFFD for each half of a character (a cut-off emoji, as a rule)."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value.replace("\0", ""))
    if isinstance(value, bytes):
        return writable(value.decode(errors="replace"), where)
    if depth > MAX_DEPTH:
        raise too_deep(where)
    if isinstance(value, dict):
        return {writable(key, where): writable(item, where, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [writable(item, where, depth + 1) for item in value]
    return value


def too_deep(where: str) -> InputError:
    return InputError(f"{where}: values are nested more than {MAX_DEPTH} levels deep. Flatten them.")
