"""Rows from Parquet, on disk or behind range requests, a batch at a time."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, Any, Self

from permem_gen.core.decoding import unreadable
from permem_gen.core.errors import InputError
from permem_gen.core.tables.row import Row, check_columns, checked_row

BATCH_ROWS = 1024

# With a buffer, the start of a huge row group can be read without fetching the rest.
_BUFFER_BYTES = 2**19


class ParquetTable:
    """One file, whose rows are known by their position from 0. Creating it reads only the footer."""

    def __init__(self, name: str, open_file: Callable[[], IO[bytes]]) -> None:
        self.name = name
        self._open_file = open_file
        self._footer: Any = None
        with self._reader() as reader:
            self._footer = reader.metadata
            self.columns: list[str] = reader.schema_arrow.names
        check_columns(self.columns, name)
        sizes = (self._footer.row_group(group).num_rows for group in range(self._footer.num_row_groups))
        self.groups = [range(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
        self.size = sum(map(len, self.groups))

    @classmethod
    def on_disk(cls, path: Path) -> Self:
        def open_file() -> IO[bytes]:
            try:
                return path.open("rb")
            except OSError as error:
                raise unreadable(path, error) from error

        return cls(path.name, open_file)

    def where(self, position: int) -> str:
        return f"{self.name}, row {position + 1}"

    def rows(self) -> Iterator[Row]:
        """Every row that is not blank."""
        rows = (row for _, row in self.take(range(self.size)))
        return (row for row in rows if any(value is not None for value in row.values.values()))

    def scan(self, columns: list[str]) -> Iterator[tuple[Any, ...]]:
        """These columns of every row, unchecked, and many times faster than `rows`."""
        with self._reader() as reader:
            for batch in reader.iter_batches(BATCH_ROWS, columns=columns, use_threads=False):
                yield from zip(*(batch[column].to_pylist() for column in columns), strict=True)

    def take(self, positions: Sequence[int]) -> Iterator[tuple[int, Row]]:
        """The rows at these ascending positions. A row group is read only as far as its last wanted row."""
        with self._reader() as reader:
            for number, group in enumerate(self.groups):
                if wanted := _within(positions, group.start, group.stop):
                    batches = reader.iter_batches(BATCH_ROWS, [number], use_threads=False)
                    yield from self._pick(batches, group.start, wanted)

    def _pick(self, batches: Iterable[Any], start: int, wanted: Sequence[int]) -> Iterator[tuple[int, Row]]:
        for batch in batches:
            if here := _within(wanted, start, start + len(batch)):
                picked = batch.take([position - start for position in here]).to_pylist()
                for position, values in zip(here, picked, strict=True):
                    yield position, checked_row(values, self.where(position))
            start += len(batch)
            if start > wanted[-1]:
                return

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        import pyarrow
        import pyarrow.parquet

        with self._open_file() as file:
            try:
                yield pyarrow.parquet.ParquetFile(
                    file, metadata=self._footer, buffer_size=_BUFFER_BYTES, pre_buffer=False
                )
            except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
                if isinstance(error, OSError) and type(error) is not OSError:
                    raise  # pyarrow reports bad data as a plain OSError; its subclasses come from the transport
                raise InputError(
                    f"{self.name} cannot be read as Parquet: {str(error).strip().rstrip('.')}. "
                    "If it is a partial download or a Git LFS pointer, fetch it again."
                ) from error


def _within(positions: Sequence[int], start: int, stop: int) -> Sequence[int]:
    return positions[bisect_left(positions, start) : bisect_left(positions, stop)]
