"""Rows through polars: all of a Parquet file's, or a few from a table that is too long to read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from permem_gen.core.decoding import unreadable
from permem_gen.core.errors import InputError
from permem_gen.core.tables.delimited import DELIMITERS
from permem_gen.core.tables.row import Row, checked_row

_POSITION = "\0position"


class LazyTable:
    """Parquet, or else JSONL, CSV or TSV in UTF-8, with nothing above its header."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reading():
            self._frame = _scan(path)
            self.size: int = self._frame.select(pl.len()).collect().item()

    def take(self, positions: Sequence[int]) -> dict[int, Row]:
        """The rows at these positions, counted from 0."""
        with self._reading():
            wanted = self._frame.with_row_index(_POSITION).filter(pl.col(_POSITION).is_in(list(positions)))
            rows = {row.pop(_POSITION): row for row in wanted.collect(engine="streaming").iter_rows(named=True)}
        return {position: checked_row(row, f"{self._path.name}, row {position + 1}") for position, row in rows.items()}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise unreadable(self._path, error) from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).strip().partition("\n")[0]
            kind, remedy = "a plain table", "One this long must be in UTF-8, and have nothing above its header."
            if self._path.suffix.lower() == ".parquet":
                kind, remedy = "Parquet", "If it is a partial download or a Git LFS pointer, fetch it again."
            raise InputError(f"{self._path.name} cannot be read as {kind}: {cause}. {remedy}") from None


def _scan(path: Path) -> pl.LazyFrame:
    with path.open("rb") as file:
        header = file.readline(2**16)
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)
    if suffix in (".jsonl", ".ndjson"):
        return pl.scan_ndjson(path.open("rb"), infer_schema_length=10_000)
    separator = max(DELIMITERS, key=lambda delimiter: header.count(delimiter.encode()))
    return pl.scan_csv(path, glob=False, separator=separator, infer_schema=False)
