"""A run folder: the manifest, the journal, and each user's files. They are the truth about progress."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from permem_gen.benchmark.formats.run.plan import UserProgress
from permem_gen.benchmark.schema import Rating, Session
from permem_gen.core.errors import InputError
from permem_gen.core.files import (
    JOURNAL,
    count_records,
    locked,
    read_record,
    stream_records,
    write_record,
    write_records,
)
from permem_gen.core.records import Record

CUT_FILE_REMEDY = "Run the same `permem-gen generate` command, which makes it again from the journal."


class ModelEntry(Record):
    model: str
    params: dict[str, Any]
    max_tokens: int
    json_mode: str
    adaptations: list[str] = []
    """How requests were changed to suit its endpoint."""


class RunManifest(Record):
    """How a run was made. It holds no key, address or local path."""

    FORMAT = 2

    permem_gen_version: str
    seed: int
    config: dict[str, Any]
    models: dict[str, list[ModelEntry]]
    prompts: dict[str, str]
    minors_left_out: int
    personas_sampled: bool = False
    """Whether they were drawn from a source too long to read. Format 1 read every file whole."""
    pipeline: int = 1
    """Format 1 planned in another way, and kept no prompts."""
    first_prompts: dict[str, str] = {}
    """If pipeline 1 began the run, the hashes of the prompts that it used."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / "manifest.json"
        self.journal_file = path / JOURNAL
        self.prompts = path / "prompts"
        self.quality_file = path / "quality.json"

    def read_manifest(self) -> RunManifest:
        if not self.manifest_file.is_file():
            cause = "it has no manifest.json" if self.path.exists() else "it does not exist"
            raise InputError(f"{self.path} is not a run folder: {cause}. Give the --out of `permem-gen generate`.")
        return read_record(self.manifest_file, RunManifest)

    def claimed(self) -> AbstractContextManager[None]:
        if self.path.is_file() or (not self.manifest_file.exists() and any(self.path.glob("[!.]*"))):
            raise InputError(f"{self.path} holds something other than a run. Give --out a new or empty folder.")
        return locked(self.path)

    def user_ids(self) -> list[str]:
        return sorted(path.parent.name for path in self.path.glob("users/*/user.json"))

    def passed_over_ids(self) -> list[str]:
        return sorted(path.stem for path in self.path.glob("passed_over/*.json"))

    def progress(self, user: str) -> UserProgress | None:
        if (path := self._passed_over_file(user)).exists():
            return read_record(path, UserProgress)
        if not (path := self._file(user, "user.json")).exists():
            return None
        progress = read_record(path, UserProgress)
        # A file that was deleted or cut short is made again.
        if count_records(self._file(user, "sessions.jsonl")) < progress.sessions:
            return progress.model_copy(update={"stage": "shift"})
        if progress.stage == "quality" and count_records(self._file(user, "ratings.jsonl")) < (progress.ratings or 1):
            return progress.model_copy(update={"stage": "dialogues"})
        return progress

    def cut_files(self) -> list[str]:
        """Those that hold fewer lines than were saved, as paths within the folder."""
        cut = []
        for user in self.user_ids():
            saved = read_record(self._file(user, "user.json"), UserProgress)
            ratings = saved.ratings or (1 if saved.stage == "quality" else 0)
            for name, lines in {"sessions.jsonl": saved.sessions, "ratings.jsonl": ratings}.items():
                if (path := self._file(user, name)).exists() and count_records(path) < lines:
                    cut.append(f"users/{user}/{name}")
        return cut

    def require_whole(self) -> None:
        if cut := self.cut_files():
            raise InputError(f"{self.path / cut[0]} is cut short. {CUT_FILE_REMEDY}")

    def all_progress(self) -> Iterator[UserProgress]:
        """That of every user, and of no persona that was passed over."""
        return (progress for user in self.user_ids() if (progress := self.progress(user)))

    def has_sessions(self, user: str) -> bool:
        return self._file(user, "sessions.jsonl").exists()

    def sessions(self, user: str) -> list[Session]:
        return list(stream_records(self._file(user, "sessions.jsonl"), Session, "user", skip_cut_line=True))

    def ratings(self, user: str) -> list[Rating]:
        return list(stream_records(self._file(user, "ratings.jsonl"), Rating, skip_cut_line=True))

    def save(self, progress: UserProgress, sessions: list[Session], ratings: list[Rating]) -> None:
        user = progress.plan.persona.id
        if progress.passed_over:
            self.forget(user)
            write_record(self._passed_over_file(user), progress)
            return
        if sessions:
            write_records(self._file(user, "sessions.jsonl"), sessions, user=user)
        if ratings:
            write_records(self._file(user, "ratings.jsonl"), ratings)
            progress = progress.model_copy(update={"ratings": len(ratings)})
        write_record(self._file(user, "user.json"), progress)  # last, so that it never claims more than is there

    def forget(self, user: str) -> None:
        """Remove the record of a persona from whom no data came."""
        self._passed_over_file(user).unlink(missing_ok=True)
        if (path := self._file(user, "user.json")).exists():
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()

    def _file(self, user: str, name: str) -> Path:
        return self.path / "users" / user / name

    def _passed_over_file(self, user: str) -> Path:
        return self.path / "passed_over" / f"{user}.json"


class ReadOnlyRunFolder(RunFolder):
    """For a dry run: it is read, and never written."""

    def save(self, progress: UserProgress, sessions: list[Session], ratings: list[Rating]) -> None:
        pass

    def forget(self, user: str) -> None:
        pass
