"""A release's manifest: what it holds, where that came from, and the checksum of every shard."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import AfterValidator, Field, ValidationError

from permem_gen.benchmark.schema import Variant
from permem_gen.benchmark.splits import Split
from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError
from permem_gen.core.files import first_error
from permem_gen.core.records import Record

MANIFEST = "release_manifest.json"
CARD = "README.md"
RELEASE_FORMAT = 2

MOST_MANIFEST_BYTES = 16 * 2**20
MOST_SHARD_BYTES = 10**9
MOST_RELEASE_BYTES = 100 * 10**9

_SHARD_PATH = re.compile(r"data/(users|(sessions|memories)_(static|dynamic))/(train|validation|test)-\d{5}\.parquet")


def _inside_the_release(path: str) -> str:
    if not _SHARD_PATH.fullmatch(path):
        raise ValueError(f"the path {path[:80]!r} leads out of the release's data/CONFIG/SPLIT-NNNNN.parquet")
    return path


class Shard(Record):
    path: Annotated[str, AfterValidator(_inside_the_release)]
    rows: int
    bytes: Annotated[int, Field(ge=0)]
    sha256: str

    @property
    def config(self) -> str:
        return self.path.split("/")[1]

    @property
    def split(self) -> Split:
        return cast(Split, self.path.split("/")[2].partition("-")[0])


class ModelRecord(Record):
    model: str
    params: dict[str, bool | int | float | str]


class GenerationRecord(Record):
    permem_gen_version: str
    settings: dict[str, Any]
    models: dict[str, list[ModelRecord]]
    prompts: dict[str, str]


class PassRate(Record):
    item: str
    rated: int
    pass_rate: float
    ac1: float | None


class Origin(Record):
    """Where the data first came from. It is handed on when a release is exported again."""

    kind: str
    """`generated`, `sample`, `paper_layout`, `locomo`, or another format's name for its data."""
    recipe: GenerationRecord | None = None
    quality: list[PassRate] = []
    quality_caveats: list[str] = []
    anomalies: dict[str, int] = {}


class Measure(Record):
    variant: Variant
    name: str
    min: float
    max: float
    mean: float


class AuditResult(Record):
    title: str
    status: str
    summary: str


class Survey(Record):
    """Statistics and audit results, taken on `users` of the release's users."""

    users: int
    statistics: list[Measure]
    profile_similarity: float | None
    audit: list[AuditResult]


class ReleaseManifest(Record):
    format_version: int
    permem_gen_version: str
    license: str
    attribution: str
    canary: str
    language: str | None
    origin: Origin
    missing_users: int
    failed_sessions: dict[str, list[int]]
    failed_are_excluded: bool
    survey: Survey
    shards: list[Shard]

    @property
    def configs(self) -> dict[str, list[Shard]]:
        grouped: dict[str, list[Shard]] = {}
        for shard in self.shards:
            grouped.setdefault(shard.config, []).append(shard)
        return grouped


def read_release_manifest(path: Path, name: str) -> ReleaseManifest:
    """`name` is what to call the release in a message."""
    text = read_text(path, max_bytes=MOST_MANIFEST_BYTES)
    try:
        fields = json.loads(text)
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > RELEASE_FORMAT:
            raise InputError(f"{name} was written by a newer permem-gen (format {version}). Upgrade to read it.")
        manifest = ReleaseManifest.model_validate_json(text)
    except ValidationError as error:
        raise damaged(name, f"{MANIFEST}: {first_error(error)}") from None
    except (ValueError, RecursionError):
        raise damaged(name, f"{MANIFEST} is not JSON") from None
    sizes = {shard.path: shard.bytes for shard in manifest.shards}
    if len(sizes) < len(manifest.shards):
        raise damaged(name, f"{MANIFEST} lists a shard twice")
    if max(sizes.values(), default=0) > MOST_SHARD_BYTES or sum(sizes.values()) > MOST_RELEASE_BYTES:
        limits = f"{MOST_SHARD_BYTES // 10**9} GB a shard or {MOST_RELEASE_BYTES // 10**9} GB in all"
        raise InputError(f"{name} is larger than the limit of {limits}, so it is not read. Release fewer users.")
    return manifest


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is not a sound release ({cause}). Fetch or export it again.")
