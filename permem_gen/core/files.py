"""Reads and writes the toolkit's own files: versioned, and never half written."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

import jsonlines
from filelock import FileLock, Timeout
from pydantic import ValidationError
from pydantic_core import to_json

from permem_gen.core.errors import InputError, PermemError
from permem_gen.core.records import Record

R = TypeVar("R", bound=Record)

JOURNAL = "journal.sqlite"
_LOCK = ".lock"
_SCRATCH = ".permem-gen.part"
_ALSO_LINE_BREAKS = {0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}  # to some readers


def write_record(path: Path, record: Record) -> None:
    write_text(path, to_json(_versioned(record), indent=1).decode() + "\n")


def write_records(path: Path, records: Iterable[Record], **columns: str) -> None:
    """JSONL, with `columns` on every line."""
    with replacing(path) as file:
        append_records(file, records, **columns)


def append_records(file: IO[str], records: Iterable[Record], **columns: str) -> None:
    append_rows(file, (_versioned(record, **columns) for record in records))


def append_rows(file: IO[str], rows: Iterable[dict[str, Any]]) -> None:
    jsonlines.Writer(file, dumps=_line).write_all(rows)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


@contextmanager
def replacing(path: Path) -> Iterator[IO[str]]:
    """A scratch file that becomes `path` once it is complete."""
    draft = path.with_name(f".{path.name}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="\n") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder this process's own. The system frees the lock however the process ends."""
    lock = FileLock(folder / _LOCK)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            raise InputError(f"Another permem-gen process is already working in {folder}. Wait, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(folder: Path) -> bool:
    try:
        if (folder / _LOCK).exists():
            with FileLock(folder / _LOCK, timeout=0):
                return False
    except OSError as error:
        return isinstance(error, Timeout)
    return False


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A scratch folder whose contents move into `path` once they are complete.

    It lies inside `path`, which may be a mount point or the working folder, and so cannot be replaced.
    """
    scratch, existed = path / _SCRATCH, path.exists()
    if existed and (not path.is_dir() or any(child != scratch for child in path.iterdir())):
        raise InputError(f"{path} already exists, and nothing is overwritten. Choose another --out, or delete it.")
    with locked(scratch), writing(path):
        try:
            shutil.rmtree(draft := scratch / "draft", ignore_errors=True)  # left by a process that was killed
            draft.mkdir()
            yield draft
            for child in sorted(draft.iterdir(), key=Path.is_file):  # a manifest comes after what it lists
                child.rename(path / child.name)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            if not existed and not any(path.iterdir()):
                path.rmdir()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PermemError(
            f"Cannot write {path}: {error.strerror}. Make room or mend the permissions, then run the command again."
        ) from None


def read_record(path: Path, kind: type[R]) -> R:
    with _reading(path):
        return _validated(json.loads(path.read_bytes()), kind, path)


def stream_records(path: Path, kind: type[R], *columns: str, skip_cut_line: bool = False) -> Iterator[R]:
    """The records of a JSONL file, less its `columns`. A file that is not there holds none."""
    if path.exists():
        with _reading(path), path.open("rb") as file:
            rows = jsonlines.Reader(_whole_lines(file) if skip_cut_line else file).iter(skip_empty=True)
            for number, row in enumerate(rows, 1):
                with _reading(f"{path}, line {number}"):
                    record = _validated(row, kind, path, *columns)
                yield record


def count_records(path: Path) -> int:
    """A file that was cut short has fewer than were written."""
    if not path.exists():
        return 0
    with _reading(path), path.open("rb") as file:
        return sum(1 for _ in _whole_lines(file))


def _whole_lines(file: IO[bytes]) -> Iterator[bytes]:
    """An editor may drop the last line break, so a line without one is whole if it is JSON."""
    for line in filter(bytes.strip, file):
        if line.endswith(b"\n") or any(jsonlines.Reader([line.decode(errors="replace")]).iter(skip_invalid=True)):
            yield line


def _versioned(record: Record, **columns: str) -> dict[str, Any]:
    return {"format_version": record.FORMAT, **columns, **record.model_dump(mode="json")}


def _line(row: Any) -> str:
    line = json.dumps(row, ensure_ascii=False)
    return line if line.isascii() else line.translate(_ALSO_LINE_BREAKS)


def _validated(row: Any, kind: type[R], path: Path, *columns: str) -> R:
    version = row.get("format_version") if isinstance(row, dict) else None
    if not isinstance(version, int):
        raise ValueError("it has no format_version")
    if version > kind.FORMAT:
        raise InputError(f"{path} was written by a newer permem-gen (format {version}). Upgrade to read it.")
    return kind.model_validate({key: row[key] for key in row.keys() - {"format_version", *columns}})


@contextmanager
def _reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        cause = first_error(error) if isinstance(error, ValidationError) else error
        remedy = "Mend it, or delete it and rerun the command that wrote it."
        raise InputError(f"{path} is damaged ({cause}). {remedy}") from None


def first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return f"{repr(place[:80])[1:-1]}: {first['msg'].removeprefix('Value error, ')}"
