"""Reads pairs of a fact and a memory entry, with whether the entry keeps the fact."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.resources import shipped
from permem_gen.core.tables import Row, read_rows

_COLUMNS = ("fact", "entry", "present")
_TRUTHS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], True) | dict.fromkeys(["false", "no", "n", "0", "0.0"], False)


@dataclass(frozen=True)
class Pair:
    fact: str
    entry: str
    present: bool
    kind: str
    row: dict[str, Any]


def read_pairs(source: str) -> list[Pair]:
    """A table, or `reference` or `sample` for the pairs that ship with the package."""
    path = shipped(f"outputs/{source}/judge_pairs.jsonl") if source in ("sample", "reference") else typed_path(source)
    if not (pairs := [_pair(row) for row in read_rows(path, known_columns=_COLUMNS)]):
        raise InputError(f"{path} has no pairs. Each row needs: {', '.join(_COLUMNS)}.")
    return pairs


def _pair(row: Row) -> Pair:
    values = {key: str(value).strip() for key, value in row.by_key().items() if value is not None}
    if missing := [column for column in _COLUMNS if not values.get(column)]:
        raise InputError(f"{row.where} has no '{missing[0]}'. Each row needs: {', '.join(_COLUMNS)}.")
    if (present := _TRUTHS.get(values["present"].lower())) is None:
        raise InputError(f"{row.where}: 'present' is {values['present'][:40]!r}. Write true or false.")
    return Pair(values["fact"], values["entry"], present, values.get("kind", ""), to_jsonable_python(row.values))
