"""Personas on disk: checked in full when opened, and ordered by a hash of the seed and each id."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from permem_gen.benchmark.schema import Persona
from permem_gen.core.decoding import unreadable
from permem_gen.core.errors import InputError
from permem_gen.core.ids import safe_id
from permem_gen.core.tables import SUFFIXES, ParquetTable, Row, column_key, is_parquet, read_rows
from permem_gen.personas.rows import AGE_COLUMNS, ID_COLUMNS, KNOWN_COLUMNS, SUMMARY_COLUMNS, PersonaRow

_NOT_DATA = re.compile(r"[.~_#].*|(readme|licen[cs]e|dataset_infos?|dataset_dict)(\..*)?", re.IGNORECASE)
_LARGEST_TABLE_TO_HOLD = 2_000
_FIRST_PAGE, _LARGEST_PAGE = 64, 8_192


class _OnDisk(NamedTuple):
    """A row of a large Parquet file, read again when its turn comes."""

    table: ParquetTable
    position: int

    @property
    def where(self) -> str:
        return self.table.where(self.position)


_Entry = PersonaRow | _OnDisk


class LocalPool:
    def __init__(self, files: list[Path], label: str, seed: int, min_age: int) -> None:
        self.label = label
        self.minors = 0
        by_rank: dict[bytes, _Entry] = {}
        for file in files:
            for persona_id, entry in _identified(file, min_age):
                if persona_id is None:
                    self.minors += 1
                    continue
                rank = hashlib.blake2b(f"{seed}:{persona_id}".encode(), digest_size=12).digest()
                if rank in by_rank:
                    raise _repeated(_load([entry])[0], by_rank[rank].where)
                by_rank[rank] = entry
        self._entries = [by_rank[rank] for rank in sorted(by_rank)]
        self.size = len(self._entries)

    def __iter__(self) -> Iterator[Persona]:
        # Pages grow, so that a few users cost little and all of them cost few passes over the files.
        start, length = 0, _FIRST_PAGE
        while page := self._entries[start : start + length]:
            yield from (person.persona() for person in _load(page))
            start, length = start + length, min(length * 4, _LARGEST_PAGE)


def table_files(path: Path) -> list[Path]:
    """The file itself, or the tables anywhere in a folder."""
    try:
        if not path.is_dir():
            return [path]
        files = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in (*SUFFIXES, ".xlsx")  # a workbook is refused by name, not passed over
            and not any(_NOT_DATA.fullmatch(part) for part in file.relative_to(path).parts)
            and not file.is_dir()
        ]
    except OSError as error:
        raise unreadable(path, error) from error
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    saved_as_table = {file.with_suffix("") for file in tables}
    if not files:
        raise InputError(f"{path} holds no persona files. They end in one of: {', '.join(SUFFIXES)}.")
    return [file for file in files if file.with_suffix("") not in saved_as_table] + tables


def _identified(file: Path, min_age: int) -> Iterator[tuple[str | None, _Entry]]:
    """Each row with its persona's id, which is None for a minor."""
    if is_parquet(file) and (table := ParquetTable.on_disk(file)).size > _LARGEST_TABLE_TO_HOLD:
        return _identified_on_disk(table, min_age)
    people = (PersonaRow(row) for row in read_rows(file, known_columns=KNOWN_COLUMNS))
    return ((_id_if_adult(person, min_age), person) for person in people if person)


def _identified_on_disk(table: ParquetTable, min_age: int) -> Iterator[tuple[str | None, _OnDisk]]:
    """A safe id, a summary and an age are enough to check and place a row. Only the others are read whole."""
    id_column, summary_column, age_column = (
        _first_column(table, names) for names in (ID_COLUMNS, SUMMARY_COLUMNS, AGE_COLUMNS)
    )
    settled = bytearray(table.size)
    if id_column and summary_column:
        is_minor: dict[str, bool] = {}
        columns = [id_column, summary_column, *([age_column] if age_column else [])]
        for position, (given_id, summary, *ages) in enumerate(table.scan(columns)):
            age = str(ages[0]).strip() if ages else "unknown"
            if _is_plain(given_id, summary) and age not in ("", "None", "nan"):
                if age not in is_minor:
                    is_minor[age] = PersonaRow(Row({"age": age}, table.where(position))).is_younger_than(min_age)
                settled[position] = True
                yield None if is_minor[age] else given_id, _OnDisk(table, position)
    for position, row in table.take([position for position, done in enumerate(settled) if not done]):
        if person := PersonaRow(row):
            yield _id_if_adult(person, min_age), _OnDisk(table, position)


def _first_column(table: ParquetTable, names: tuple[str, ...]) -> str | None:
    return next((column for name in names for column in table.columns if column_key(column) == name), None)


def _is_plain(given_id: Any, summary: Any) -> bool:
    has_summary = isinstance(summary, str) and summary[:1].isalnum()
    return has_summary and isinstance(given_id, str) and safe_id(given_id) == given_id


def _id_if_adult(person: PersonaRow, min_age: int) -> str | None:
    return None if person.is_younger_than(min_age) else person.persona().id


def _load(page: list[_Entry]) -> list[PersonaRow]:
    wanted = defaultdict(list)
    for entry in page:
        if isinstance(entry, _OnDisk):
            wanted[entry.table].append(entry.position)
    loaded = {
        _OnDisk(table, position): PersonaRow(row)
        for table, positions in wanted.items()
        for position, row in table.take(sorted(positions))
    }
    return [loaded[entry] if isinstance(entry, _OnDisk) else entry for entry in page]


def _repeated(person: PersonaRow, first_seen: str) -> InputError:
    if person.given_id:
        return InputError(
            f"{person.where}: duplicate id {person.given_id[:80]!r}, also at {first_seen}. Give each persona its own."
        )
    return InputError(f"{person.where}: duplicate of the persona at {first_seen}. Remove one of them.")
