"""Writes users to Parquet shards as they come, so memory does not grow with their number."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.release.manifest import Shard, checksum
from permem_gen.benchmark.formats.release.tables import as_arrow
from permem_gen.benchmark.schema import User, Variant

ROW_GROUP_BYTES = 2**20
SHARD_BYTES = 256 * 2**20
"""Both are sizes before compression, and a user's rows are never divided."""


def write_shards(benchmark: Benchmark, folder: Path, variants: list[Variant], canary: str) -> list[Shard]:
    splits: dict[str, _ShardWriter] = {}
    with ExitStack() as stack:
        for user in benchmark:
            split = benchmark.splits[user.id]
            for config, rows in _configs(user, split, variants).items():
                if not rows.num_rows:
                    continue  # `datasets` cannot load a split that has no rows
                if (stem := f"data/{config}/{split}") not in splits:
                    splits[stem] = stack.enter_context(closing(_ShardWriter(folder, stem)))
                splits[stem].add(rows.append_column("canary", pa.repeat(canary, rows.num_rows)))
        return [shard for stem in sorted(splits) for shard in splits[stem].finish()]


def _configs(user: User, split: str, variants: list[Variant]) -> dict[str, Any]:
    configs = {"users": as_arrow(user, split, "users")}
    for variant in variants:
        view = user.before_shift() if variant == "static" else user
        configs[f"sessions_{variant}"] = as_arrow(view, split, "sessions")
        configs[f"memories_{variant}"] = as_arrow(view, split, "memories")
    return configs


class _ShardWriter:
    """The shards of one split of one config."""

    def __init__(self, folder: Path, stem: str) -> None:
        self._folder, self._stem = folder, stem
        self._shards: list[Shard] = []
        self._writer: Any = None
        self._waiting: list[Any] = []
        self._waiting_bytes = self._shard_bytes = self._shard_rows = 0

    def add(self, rows: Any) -> None:
        self._waiting.append(rows)
        self._waiting_bytes += max(rows.nbytes, ROW_GROUP_BYTES // 64)  # even a tiny table takes up memory
        if self._waiting_bytes >= ROW_GROUP_BYTES:
            self._write_row_group()
        if self._shard_bytes >= SHARD_BYTES:
            self._end_shard()

    def finish(self) -> list[Shard]:
        if self._waiting:
            self._write_row_group()
        if self._writer:
            self._end_shard()
        return self._shards

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    @property
    def _name(self) -> str:
        return f"{self._stem}-{len(self._shards):05}.parquet"

    def _write_row_group(self) -> None:
        rows = pa.concat_tables(self._waiting)
        if not self._writer:
            path = self._folder / self._name
            path.parent.mkdir(parents=True, exist_ok=True)
            # Without dictionaries, a reader can tell from the footer how much memory a row group needs.
            self._writer = pq.ParquetWriter(path, rows.schema, compression="zstd", use_dictionary=False)
        self._writer.write_table(rows, row_group_size=rows.num_rows)
        self._shard_bytes += rows.nbytes
        self._shard_rows += rows.num_rows
        self._waiting, self._waiting_bytes = [], 0

    def _end_shard(self) -> None:
        self.close()
        path = self._folder / self._name
        size = path.stat().st_size
        self._shards.append(Shard(path=self._name, rows=self._shard_rows, bytes=size, sha256=checksum(path)))
        self._shard_bytes = self._shard_rows = 0
