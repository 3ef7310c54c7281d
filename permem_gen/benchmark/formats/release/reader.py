"""Opens a release. It may be anybody's, so paths, sizes and checksums are checked before a row is read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import ValidationError

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.release.manifest import (
    MANIFEST,
    Shard,
    checksum,
    damaged,
    read_release_manifest,
)
from permem_gen.benchmark.formats.release.tables import as_user, schemas
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.splits import Split
from permem_gen.core.decoding import unreadable
from permem_gen.core.errors import InputError
from permem_gen.core.files import first_error

_FOLDER_NAME = re.compile(r"(?![A-Za-z]:|\.)[^/\\\x00-\x1f]{1,255}")  # other formats name folders after users
_PLAIN_ENCODINGS = {"PLAIN", "RLE"}
_BYTES_PER_VALUE = 8
_MOST_UNPACKED_BYTES = 10**9


def open_release(folder: Path, name: str = "") -> Benchmark:
    name = name or folder.resolve().name
    manifest = read_release_manifest(folder / MANIFEST, name)
    for shard in manifest.shards:
        _verify(folder, shard, name)
    configs, columns = manifest.configs, schemas(manifest.format_version)
    people = _RowsByUser(folder, name, columns["users"], configs.get("users", []))
    sessions = _RowsByUser(
        folder, name, columns["sessions"], configs.get("sessions_dynamic", configs.get("sessions_static", []))
    )
    if not people.places or not sessions.places.keys() <= people.places.keys():
        raise damaged(name, "its users and its sessions do not match")

    def read(user: str) -> User:
        try:
            return as_user(people.of(user)[0], sessions.of(user))
        except ValidationError as error:
            raise damaged(name, f"user {user}: {first_error(error)}") from None

    return Benchmark(
        name=name,
        user_ids=sorted(people.places),
        language=manifest.language,
        _read=read,
        missing_users=manifest.missing_users,
        failed_sessions=manifest.failed_sessions,
        _failed_are_excluded=manifest.failed_are_excluded,
        _stored_splits={user: place.split for user, place in people.places.items()},
        _kind="release",
        _folder=folder,
    )


def _verify(folder: Path, shard: Shard, name: str) -> None:
    path, root = folder / shard.path, folder.resolve()
    if not path.is_file():
        raise damaged(name, f"{shard.path} is missing")
    if root.parent.name != "snapshots" and not path.resolve().is_relative_to(root):  # the Hub's cache is all links
        raise damaged(name, f"{shard.path} is a link that leads out of it")
    try:
        if path.stat().st_size != shard.bytes or checksum(path) != shard.sha256:
            raise damaged(name, f"{path} does not match its checksum")
    except OSError as error:
        raise unreadable(path, error) from None


class _Place(NamedTuple):
    path: str
    row_group: int
    split: Split


class _RowsByUser:
    """One config's rows. A user's lie in one row group, so only that is read."""

    def __init__(self, folder: Path, name: str, schema: Any, shards: list[Shard]) -> None:
        self._folder, self._name, self._schema = folder, name, schema
        self._row_group = lru_cache(maxsize=3)(self._read)  # users come from the three splits in turn
        self.places: dict[str, _Place] = {}
        for shard in shards:
            self._index(shard.path, shard.split)

    def of(self, user: str) -> list[dict[str, Any]]:
        if not (place := self.places.get(user)):
            return []
        with self._reading(place.path):
            return list(self._row_group(place).filter(pc.field("user") == user).to_pylist())

    def _index(self, path: str, split: Split) -> None:
        with self._reading(path), pq.ParquetFile(self._folder / path) as file:
            if not all(field in file.schema_arrow for field in self._schema):
                raise damaged(self._name, f"{path} has other columns than a release has")
            for number in range(file.num_row_groups):
                if _unpacked_size(file.metadata.row_group(number)) > _MOST_UNPACKED_BYTES:
                    limit = f"{_MOST_UNPACKED_BYTES // 10**6} MB"
                    raise InputError(f"{self._name}: {path} may unpack to more than the limit of {limit} at once.")
                for user in file.read_row_group(number, ["user"])["user"].unique().to_pylist():
                    if not _FOLDER_NAME.fullmatch(user or ""):
                        raise damaged(self._name, f"the user id {str(user)[:80]!r} is a path that leads out of it")
                    if user in self.places:
                        raise damaged(self._name, f"user {user} is in it twice")
                    self.places[user] = _Place(path, number, split)

    def _read(self, place: _Place) -> Any:
        with pq.ParquetFile(self._folder / place.path) as file:
            return file.read_row_group(place.row_group, self._schema.names, use_threads=False)

    @contextmanager
    def _reading(self, path: str) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError):
            raise damaged(self._name, f"{path} cannot be read as Parquet") from None


def _unpacked_size(row_group: Any) -> int:
    """An upper bound. With a dictionary or the like, every value could be as long as all the stored ones."""
    size = 0
    for column in map(row_group.column, range(row_group.num_columns)):
        repeats = 1 if set(column.encodings) <= _PLAIN_ENCODINGS else column.num_values
        size += column.total_uncompressed_size * repeats + _BYTES_PER_VALUE * column.num_values
    return size
