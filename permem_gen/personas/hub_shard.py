"""A few rows of a Parquet file on the Hub. Unlike polars, pyarrow can stop part-way through a row group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from permem_gen.core.errors import InputError
from permem_gen.core.tables.row import Row, checked_row

BATCH_ROWS = 1024
_BUFFER_BYTES = 2**19


class HubShard:
    """Rows are known by their position from 0. Creating it reads only the footer."""

    def __init__(self, name: str, open_file: Callable[[], IO[bytes]]) -> None:
        self._name, self._open_file = name, open_file
        self._footer: Any = None
        with self._reader() as reader:
            self._footer = reader.metadata
        sizes = (self._footer.row_group(group).num_rows for group in range(self._footer.num_row_groups))
        self.groups = [range(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]

    def take(self, group: range, positions: Sequence[int]) -> Iterator[tuple[int, Row]]:
        """In ascending order. The row group is read only as far as the last of them."""
        start = group.start
        with self._reader() as reader:
            for batch in reader.iter_batches(BATCH_ROWS, [self.groups.index(group)], use_threads=False):
                for position in sorted(at for at in positions if start <= at < start + len(batch)):
                    (values,) = batch.slice(position - start, 1).to_pylist()
                    yield position, checked_row(values, f"{self._name}, row {position + 1}")
                start += len(batch)
                if start > max(positions, default=0):
                    return

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        with self._open_file() as file:
            try:
                yield pyarrow.parquet.ParquetFile(
                    file, metadata=self._footer, buffer_size=_BUFFER_BYTES, pre_buffer=False
                )
            except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
                if isinstance(error, OSError) and type(error) is not OSError:
                    raise  # pyarrow reports bad data as a plain OSError; its subclasses come from the transport
                raise InputError(
                    f"{self._name} cannot be read as Parquet: {str(error).strip().rstrip('.')}. "
                    "Name another file of the data set."
                ) from error
