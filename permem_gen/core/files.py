"""Reads and writes the toolkit's own files: versioned, and never half written."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import jsonlines
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from permem_gen.core.errors import InputError, PermemError

R = TypeVar("R", bound=BaseModel)

FORMAT_VERSION = 1
JOURNAL = "journal.sqlite"
_LOCK = ".lock"
_ALSO_LINE_BREAKS = {0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"}  # to some readers


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, json.dumps(_versioned(record), ensure_ascii=False, indent=1) + "\n")


def write_records(path: Path, records: Iterable[BaseModel], **columns: str) -> None:
    """JSONL, with `columns` on every line."""
    with replacing(path) as file:
        append_records(file, records, **columns)


def append_records(file: IO[str], records: Iterable[BaseModel], **columns: str) -> None:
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
    """A scratch folder that becomes `path` once it is complete."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists, and nothing is overwritten. Choose another --out, or delete it.")
    with writing(path):
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
        try:
            draft = scratch / path.name
            draft.mkdir()
            yield draft
            with suppress(FileNotFoundError):
                path.rmdir()
            draft.rename(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PermemError(
            f"Cannot write {path}: {error.strerror}. Make room or mend the permissions, then run the command again."
        ) from None


def read_record(path: Path, kind: type[R]) -> R:
    return _parsed(_read(path), kind, str(path))


def stream_records(path: Path, kind: type[R], *columns: str) -> Iterator[R]:
    """The records of a JSONL file, less its `columns`. A file that is not there holds none."""
    if path.exists():
        with path.open("rb") as file:
            yield from (
                _parsed(line, kind, f"{path}, line {n}", *columns) for n, line in enumerate(file, 1) if line.strip()
            )


def _versioned(record: BaseModel, **columns: str) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **columns, **record.model_dump(mode="json")}


def _line(row: Any) -> str:
    line = json.dumps(row, ensure_ascii=False)
    return line if line.isascii() else line.translate(_ALSO_LINE_BREAKS)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _parsed(data: bytes, kind: type[R], where: str, *columns: str) -> R:
    try:
        row = json.loads(data)
        version = row.get("format_version") if isinstance(row, dict) else None
        if not isinstance(version, int):
            raise ValueError("it has no format_version")
        if version > FORMAT_VERSION:
            raise InputError(f"{where} was written by a newer permem-gen (format {version}). Upgrade to read it.")
        return kind.model_validate({key: row[key] for key in row.keys() - {"format_version", *columns}})
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    raise InputError(f"{where} is damaged ({cause}). Mend it, or delete it and rerun the command that wrote it.")
