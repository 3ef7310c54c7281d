"""Samples the rows of a data set on the Hugging Face Hub, downloading little of it."""

import random
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import zip_longest
from pathlib import PurePosixPath
from typing import IO, NamedTuple, cast

from huggingface_hub import HfFileSystem
from huggingface_hub.hf_api import RepoFile

from permem_gen.core.decoding import MAX_BYTES, decode
from permem_gen.core.errors import InputError
from permem_gen.core.hub import TIMEOUT_SECONDS, connect, fetching, parse_address
from permem_gen.core.tables import SUFFIXES, Row, parse_rows
from permem_gen.personas.hub_shard import BATCH_ROWS, HubShard

MAX_SHARDS = 64

_NOT_DATA = re.compile(r"(^|/)(\.|dataset_infos?\.json$|dataset_dict\.json$)")
_TRAIN_SPLIT = re.compile(r"(^|[/_.-])train([/_.\d-]|$)")
_ROWS_IN_FIRST_DRAW = 8


class _Draw(NamedTuple):
    shard: HubShard
    group: range
    number: int

    def positions(self, seed: int) -> list[int]:
        """Later draws take more rows, so downloads grow with the square root of the rows used."""
        start = self.group[:BATCH_ROWS]  # a row group can only be read from its start
        count = min(_ROWS_IN_FIRST_DRAW * (self.number + 1), len(start))
        return random.Random(f"{seed}:{self.number}").sample(start, count)


class HubSample:
    """A data set's rows in a seeded order: a few from each row group, shard after shard, and then the rest."""

    def __init__(self, url: str, *, seed: int, known_columns: Collection[str] = ()) -> None:
        self._repo, revision, path = parse_address(url)
        self._seed, api = seed, connect()
        self._hub = HfFileSystem(endpoint=api.endpoint, token=api.token, skip_instance_cache=True)
        with fetching(self._repo):
            self._commit = api.dataset_info(self._repo, revision=revision, timeout=TIMEOUT_SECONDS).sha
            self.pinned_url = f"hf://datasets/{self._repo}@{self._commit}/{path}".rstrip("/")
            tree = api.list_repo_tree(self._repo, repo_type="dataset", revision=self._commit, recursive=True)
            files = _data_files([entry for entry in tree if isinstance(entry, RepoFile)], path, self._repo)
            shards = [file for file in files if file.path.lower().endswith(".parquet")]
            self._draws = self._plan(shards)
            self.first_draw = self._draw(self._draws[0]) if self._draws else []
            if not shards:
                self.first_draw = self._download_all(files, known_columns)
        self.size = sum(len(draw.group) for draw in self._draws) or len(self.first_draw)

    def __iter__(self) -> Iterator[Row]:
        yield from self.first_draw
        with fetching(self._repo):
            for draw in self._draws[1:]:
                yield from self._draw(draw)
            for draw in self._draws:
                rest = sorted(set(draw.group).difference(draw.positions(self._seed)))
                yield from (row for _, row in draw.shard.take(draw.group, rest))

    def _plan(self, files: list[RepoFile]) -> list[_Draw]:
        order = random.Random(self._seed)
        groups_by_shard = []
        for file in order.sample(files, min(len(files), MAX_SHARDS)):
            shard = HubShard(file.path, partial(self._open, file))
            groups = [(shard, group) for group in shard.groups if group]
            groups_by_shard.append(order.sample(groups, len(groups)))
        in_turns = (group for turn in zip_longest(*groups_by_shard) for group in turn if group)
        return [_Draw(shard, group, number) for number, (shard, group) in enumerate(in_turns)]

    def _draw(self, draw: _Draw) -> list[Row]:
        positions = draw.positions(self._seed)
        rows = dict(draw.shard.take(draw.group, positions))
        return [rows[position] for position in positions]

    def _download_all(self, files: list[RepoFile], known_columns: Collection[str]) -> list[Row]:
        if sum(file.size for file in files) > MAX_BYTES:
            raise InputError(
                f"{self._repo} is not in Parquet, and is too large to download (over {MAX_BYTES // 2**20} MB). "
                f"Name one file, such as /{min(files, key=lambda file: file.size).path}, "
                "or the Hub's Parquet copy, with @refs/convert/parquet."
            )
        rows: list[Row] = []
        for file in files:
            with self._open(file) as remote:
                rows += parse_rows(decode(remote.read(), file.path), file.path, known_columns=known_columns)
        random.Random(self._seed).shuffle(rows)
        return rows

    def _open(self, file: RepoFile) -> IO[bytes]:
        path = f"datasets/{self._repo}@{self._commit}/{file.path}"
        return cast(IO[bytes], self._hub.open(path, "rb", cache_type="none", size=file.size))


def _data_files(files: list[RepoFile], path: str, repo: str) -> list[RepoFile]:
    """The tables that `path` names as a file, folder or glob; of those, the train split if there is one."""
    patterns = (path or "*", path.replace("**/", ""), f"{path}/*")
    tables = [
        file
        for file in sorted(files, key=lambda file: file.path)
        if PurePosixPath(file.path).suffix.lower() in SUFFIXES
        and not _NOT_DATA.search(file.path)
        and any(fnmatchcase(file.path, pattern) for pattern in patterns)
    ]
    if not tables:
        raise InputError(f"{repo} has no table at /{path}. Tables end in one of: {', '.join(SUFFIXES)}.")
    return [file for file in tables if _TRAIN_SPLIT.search(file.path)] or tables
