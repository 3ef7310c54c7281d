"""Publishes a benchmark: checks it, makes the release, and hands that to the upload."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from huggingface_hub import errors, get_token
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]  # exported lazily

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.release.manifest import CARD, MANIFEST, read_release_manifest
from permem_gen.benchmark.loading import Source, load
from permem_gen.core.errors import InputError, PermemError
from permem_gen.core.hub import connect
from permem_gen.core.records import Record
from permem_gen.release.croissant import CROISSANT
from permem_gen.release.exporting import excluding_failed, export, require_valid
from permem_gen.release.upload import Upload

# What git allows, less what would read as a commit, the main branch or a path in an hf:// address.
_TAG = re.compile(r"(?!(main|HEAD|[0-9a-f]{40})$|.*\.\.|.*\.(lock)?$)[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


class Publication(Record):
    address: str
    """What to give as BENCH, or to `load`."""
    outcome: Literal["committed", "tagged", "unchanged", "dry_run"]
    """`tagged`: the repository already held the release. `unchanged`: under this tag, too."""
    commit: str | None
    private: bool
    license: str
    files: dict[str, int]
    """The release's files, and their sizes in bytes."""
    removed: list[str]


def publish(
    benchmark: Source,
    repo: str,
    *,
    tag: str,
    public: bool = False,
    dry_run: bool = False,
    license: str | None = None,
    attribution: str | None = None,
    exclude_failed: bool = False,
) -> Publication:
    """Upload a benchmark to the Hub in one commit, and tag it. The same call again finishes a broken upload.

    Args:
        benchmark: Anything that `load` takes.
        repo: The data set, as `owner/name`.
        tag: Names this release for good.
        public: Let anyone see a new repository.
        dry_run: List what would go. It sends nothing, and needs no token.
        license: As for `export`.
        attribution: As for `export`.
        exclude_failed: As for `export`.

    Returns:
        A record with the release's `address`, which `load` takes, the `outcome`, and the `files` with their sizes.
    """
    repo = _checked_names(repo, tag)
    api = connect()
    if not dry_run and not (api.token or get_token()):
        raise InputError("There is no Hub token. Put one that may write in HF_TOKEN or .env, or run `hf auth login`.")
    opened = load(benchmark)
    finished = excluding_failed(opened) if exclude_failed else opened
    _require_finished(finished)
    keep = opened._kind == "release" and not opened.unfinished and license is None and attribution is None
    with _release(finished, license, attribution, keep=keep) as folder:
        manifest = read_release_manifest(folder / MANIFEST, finished.name)
        described = [CROISSANT] if _is_plain_file(folder / CROISSANT) else []  # older releases have none
        paths = [CARD, *described, MANIFEST, *(shard.path for shard in manifest.shards)]
        files = {path: (folder / path).stat().st_size for path in paths}
        upload = Upload(api, repo, folder, list(files), private=not public)
        return Publication(
            address=f"hf://datasets/{repo}@{tag}",
            outcome="dry_run" if dry_run else upload.send(tag),
            commit=upload.commit,
            private=upload.private,
            license=manifest.license,
            files=files,
            removed=upload.removed,
        )


def _checked_names(repo: str, tag: str) -> str:
    if not _TAG.fullmatch(tag):
        raise InputError(f"{tag!r} cannot be a tag. Use letters, digits, '.', '_' and '-', as in v1.0, and not 'main'.")
    repo = repo.removeprefix("hf://datasets/")
    try:
        validate_repo_id(repo)
        if "/" in repo:
            return repo
    except errors.HFValidationError:
        pass
    raise InputError("That cannot be a repository on the Hub. Write it as owner/name, and give the tag with --tag.")


def _require_finished(benchmark: Benchmark) -> None:
    if benchmark.unfinished:
        other = (
            "with fewer --users if need be" if benchmark.missing_users else "or give up on them with --exclude-failed"
        )
        raise PermemError(
            f"{benchmark.name} is unfinished ({benchmark.unfinished}), so nothing was published. "
            f"Run `permem-gen generate` again, {other}."
        )


def _is_plain_file(path: Path) -> bool:
    """A link might lead anywhere."""
    return path.is_file() and not path.is_symlink()


@contextmanager
def _release(benchmark: Benchmark, license: str | None, attribution: str | None, *, keep: bool) -> Iterator[Path]:
    """With `keep`, a release goes as it is, since its card may have been edited."""
    folder = benchmark._folder
    if keep and folder and _is_plain_file(folder / CARD):
        require_valid(benchmark)
        yield folder
        return
    with TemporaryDirectory(prefix="permem-gen-") as scratch:
        folder = Path(scratch, "release")
        export(benchmark, folder, format="parquet", license=license, attribution=attribution)
        yield folder
