"""Personas on disk. A few thousand are checked in full, and more are sampled without being read."""

import hashlib
import random
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from permem_gen.benchmark.schema import Persona
from permem_gen.core.decoding import unreadable
from permem_gen.core.errors import InputError
from permem_gen.core.tables import SUFFIXES, Row, read_rows
from permem_gen.core.tables.polars_rows import LazyTable
from permem_gen.personas.rows import KNOWN_COLUMNS, PersonaRow

MOST_ROWS_CHECKED = 50_000

_NOT_DATA = re.compile(r"[.~_#].*|(readme|licen[cs]e|dataset_infos?|dataset_dict)(\..*)?", re.IGNORECASE)
_FIRST_DRAW, _LARGEST_DRAW = 64, 8_192


class CheckedPool:
    """Every row is read when it is opened. The order is that of a hash of the seed and each id."""

    sampled = False

    def __init__(self, files: list[Path], label: str, seed: int, min_age: int) -> None:
        self.label = label
        self.minors = 0
        by_rank: dict[bytes, tuple[Persona, str]] = {}
        rows = (row for file in files for row in read_rows(file, known_columns=KNOWN_COLUMNS))
        for person in filter(None, map(PersonaRow, rows)):
            if person.is_younger_than(min_age):
                self.minors += 1
                continue
            persona = person.persona()
            rank = hashlib.blake2b(f"{seed}:{persona.id}".encode(), digest_size=12).digest()
            if rank in by_rank:
                raise _repeated(person, by_rank[rank][1])
            by_rank[rank] = persona, person.where
        self._personas = [by_rank[rank][0] for rank in sorted(by_rank)]
        self.size = len(self._personas)

    def __iter__(self) -> Iterator[Persona]:
        return iter(self._personas)


class LocalSample:
    """The rows of long tables in a seeded order. Each draw is one pass over the files, and larger than the last."""

    def __init__(self, files: list[Path], seed: int) -> None:
        self._tables, self._seed = list(map(LazyTable, files)), seed
        self.size = sum(table.size for table in self._tables)
        self.first_draw = self._rows(list(islice(self._positions(), _FIRST_DRAW)))

    def __iter__(self) -> Iterator[Row]:
        yield from self.first_draw
        positions, count = islice(self._positions(), _FIRST_DRAW, None), _FIRST_DRAW
        while draw := list(islice(positions, count := min(4 * count, _LARGEST_DRAW))):
            yield from self._rows(draw)

    def _positions(self) -> Iterator[int]:
        order, drawn = random.Random(self._seed), set[int]()
        while len(drawn) < self.size:
            if (position := order.randrange(self.size)) not in drawn:
                drawn.add(position)
                yield position

    def _rows(self, positions: list[int]) -> list[Row]:
        rows: dict[int, Row] = {}
        start = 0
        for table in self._tables:
            if own := [position - start for position in positions if start <= position < start + table.size]:
                rows |= {start + position: row for position, row in table.take(own).items()}
            start += table.size
        return [rows[position] for position in positions if position in rows]


def too_long_to_check(files: list[Path]) -> bool:
    """Only formats with a row to a line, and Parquet, can be sampled."""
    rows = 0
    for file in files:
        if file.suffix.lower() == ".parquet":
            rows += LazyTable(file).size
        elif file.suffix.lower() in (".jsonl", ".ndjson", ".csv", ".tsv") and file.is_file():
            with file.open("rb") as lines:
                rows += sum(1 for _ in islice(lines, MOST_ROWS_CHECKED + 1))
        else:
            return False
    return rows > MOST_ROWS_CHECKED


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


def _repeated(person: PersonaRow, first_seen: str) -> InputError:
    if person.given_id:
        return InputError(
            f"{person.where}: duplicate id {person.given_id[:80]!r}, also at {first_seen}. Give each persona its own."
        )
    return InputError(f"{person.where}: duplicate of the persona at {first_seen}. Remove one of them.")
