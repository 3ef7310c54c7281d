"""Puts a release on the Hub as one commit and a tag. Whatever step breaks, doing it all again finishes it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from huggingface_hub import CommitOperation, CommitOperationAdd, CommitOperationDelete, DatasetInfo, HfApi, errors
from huggingface_hub.hf_api import RepoFile

from permem_gen.benchmark.formats.release.download import download
from permem_gen.benchmark.formats.release.manifest import CARD, MANIFEST, MOST_MANIFEST_BYTES, read_release_manifest
from permem_gen.core.errors import InputError, PermemError
from permem_gen.core.hub import FAILURES, TIMEOUT_SECONDS, cause_of, status_of
from permem_gen.release.croissant import CROISSANT, describes


class Upload:
    def __init__(self, api: HfApi, repo: str, folder: Path, paths: list[str], *, private: bool) -> None:
        self._api, self._repo, self._folder, self._paths = api, repo, folder, paths
        self.private = private
        self.commit: str | None = None
        self.removed: list[str] = []

    def send(self, tag: str) -> Literal["committed", "tagged", "unchanged"]:
        with self._explaining_failures():
            parent = self._open_repository()
            if tagged := self._info(tag):
                self.commit = tagged.sha
                self._require_same_content(tag)
                return "unchanged"
            self.removed = self._stale_files(parent)
            self.commit = self._commit(tag, parent)
            if ignored := sorted(set(self._paths) - self._files(self.commit)):
                raise PermemError(f"{self._repo} did not take {ignored[0]}. Mend its .gitignore, and publish again.")
            self._api.create_tag(self._repo, tag=tag, revision=self.commit, repo_type="dataset")
        return "tagged" if self.commit == parent else "committed"

    def _open_repository(self) -> str | None:
        """Returns its latest commit. Who may see an existing one is never changed, since that would show its past."""
        if not (info := self._info("main")):
            self._api.create_repo(self._repo, repo_type="dataset", private=self.private, exist_ok=True)
            info = self._info("main")
        if info and info.private is not None:
            if self.private and not info.private:
                raise InputError(f"{self._repo} is public, so nothing was sent. Add --public, or name another.")
            self.private = info.private
        return info.sha if info else None

    def _require_same_content(self, tag: str) -> None:
        """The manifest holds every shard's checksum, so it speaks for them. An older tag has no Croissant file."""
        commit = self.commit or tag
        described = [CROISSANT] if CROISSANT in self._paths and CROISSANT in self._files(commit) else []
        for path in (MANIFEST, CARD, *described):
            theirs = self._download(commit, path)
            if not theirs or theirs.read_bytes() != (self._folder / path).read_bytes():
                raise InputError(
                    f"The tag {tag} of {self._repo} already names other content, and is never moved. "
                    "Nothing was sent: choose a new --tag."
                )

    def _stale_files(self, parent: str | None) -> list[str]:
        """Ours are the last release's shards and what describes them. Of others, only the card is replaced."""
        present = self._files(parent) if parent else set()
        own = {MANIFEST, CARD}
        if parent and MANIFEST in present and (file := self._download(parent, MANIFEST)):
            last = read_release_manifest(file, self._repo)
            own.update(shard.path for shard in last.shards)
            if (
                CROISSANT in present
                and (file := self._download(parent, CROISSANT))
                and describes(file.read_bytes(), last)
            ):
                own.add(CROISSANT)
        if clashes := sorted(present.intersection(self._paths) - own):
            raise InputError(
                f"{self._repo} has a file {clashes[0]} that is not from a release, and it is not overwritten. "
                "Move it, or name another repository."
            )
        return sorted((own & present).difference(self._paths))

    def _commit(self, tag: str, parent: str | None) -> str:
        """The client leaves out files that the Hub has, and makes no commit if that is all of them."""
        additions = [CommitOperationAdd(path, self._folder / path) for path in self._paths]
        operations: list[CommitOperation] = [*additions, *map(CommitOperationDelete, self.removed)]
        return self._api.create_commit(
            self._repo, operations, commit_message=f"Release {tag}", repo_type="dataset", parent_commit=parent
        ).oid

    def _download(self, commit: str, path: str) -> Path | None:
        return download(self._api, self._repo, commit, path, MOST_MANIFEST_BYTES)

    def _info(self, revision: str) -> DatasetInfo | None:
        try:
            return self._api.dataset_info(self._repo, revision=revision, timeout=TIMEOUT_SECONDS)
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            return None

    def _files(self, commit: str) -> set[str]:
        tree = self._api.list_repo_tree(self._repo, repo_type="dataset", revision=commit, recursive=True)
        return {entry.path for entry in tree if isinstance(entry, RepoFile)}

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except (*FAILURES, RuntimeError, ValueError) as error:  # the client wraps some failures in the last two
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> PermemError:
        status = status_of(error)
        if status == 401:
            return InputError("The Hub refused the token. Check HF_TOKEN, or run `hf auth login` again.")
        if status == 403:
            return InputError(
                f"The token may not write to {self._repo}: it is read-only, the owner is someone else, or the "
                "storage quota is used up. Check the name, and use a token with write access."
            )
        if status == 400 and isinstance(error, ValueError):
            return InputError("The Hub refused the card's metadata. Check that --license is one of its identifiers.")
        if status in (409, 412):
            return PermemError(f"{self._repo} was changed by someone else meanwhile. Run the same command again.")
        return PermemError(
            f"The upload to {self._repo} broke off ({cause_of(error)}). Check the network, HF_ENDPOINT and "
            "HF_HUB_OFFLINE, and run the same command again: what has arrived is not sent twice."
        )
