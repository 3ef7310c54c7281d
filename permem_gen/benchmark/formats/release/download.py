"""Downloads a release into the Hub client's cache, where it is kept for the next time."""

from pathlib import Path

from huggingface_hub import HfApi, errors, hf_hub_url

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.release.manifest import MANIFEST, MOST_MANIFEST_BYTES, damaged, read_release_manifest
from permem_gen.benchmark.formats.release.reader import open_release
from permem_gen.core.errors import InputError
from permem_gen.core.hub import TIMEOUT_SECONDS, UNREACHABLE, connect, fetching, parse_address


def open_hub_release(url: str) -> Benchmark:
    repo, revision, path = parse_address(url)
    name = f"{repo}@{revision}"
    if path:
        raise InputError(f"A release is a whole repository. Leave out /{path}, and give hf://datasets/{name}.")
    api = connect()
    with fetching(repo):
        offline = not _answers(api, repo, revision)
        manifest = download(api, repo, revision, MANIFEST, MOST_MANIFEST_BYTES, offline=offline)
        if manifest is None:
            raise InputError(f"{name} has no {MANIFEST}, so it is no release. Give one that `permem-gen publish` made.")
        commit = manifest.parent.name  # a branch may move while the shards are on their way
        for shard in read_release_manifest(manifest, name).shards:
            if not download(api, repo, commit, shard.path, shard.bytes, offline=offline):
                raise damaged(name, f"{shard.path} is missing")
    return open_release(manifest.parent, name)


def download(api: HfApi, repo: str, revision: str, path: str, most_bytes: int, *, offline: bool = False) -> Path | None:
    """None if there is no such file. Its size is asked for first, so one that is too large is never fetched."""
    try:
        if not offline:
            size = api.get_hf_file_metadata(url=_url(api, repo, revision, path), timeout=TIMEOUT_SECONDS).size
            if (size or 0) > most_bytes:
                raise damaged(repo, f"{path} is larger than its limit of {most_bytes:,} bytes")
        return Path(api.hf_hub_download(repo, path, repo_type="dataset", revision=revision, local_files_only=offline))
    except errors.RemoteEntryNotFoundError:
        return None


def _url(api: HfApi, repo: str, revision: str, path: str) -> str:
    return hf_hub_url(repo, path, repo_type="dataset", revision=revision, endpoint=api.endpoint)


def _answers(api: HfApi, repo: str, revision: str) -> bool:
    try:
        api.dataset_info(repo, revision=revision, timeout=TIMEOUT_SECONDS)
    except UNREACHABLE:
        return False
    return True
