"""Finds `USER/session_NNNN.json` files in a folder or a zip, which is read in place and never unpacked."""

import json
import re
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

from permem_gen.benchmark.formats import KNOWN
from permem_gen.core.decoding import decode, unreadable
from permem_gen.core.errors import InputError

MOST_FILES = 500_000
MOST_FILE_BYTES = 50_000_000
MOST_USER_BYTES = 100_000_000
"""A user is held in memory whole. This is over 4,000 sessions of the paper's length."""
_MOST_DEPTH = 4

_SESSION = re.compile(r"session[_-]?(\d{1,9})\.json", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


class SessionFiles:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._zip = _open_zip(path) if path.is_file() else None
        self._sizes = self._zipped(self._zip) if self._zip else self._on_disk()
        self.by_user: dict[str, dict[int, str]] = defaultdict(dict)
        """For each user, in order of their ids, the file of each session number."""
        for name in sorted(self._sizes, key=lambda name: PurePosixPath(name).parent.name):
            if match := _SESSION.fullmatch(PurePosixPath(name).name):
                user = PurePosixPath(name).parent.name or path.resolve().stem
                if twin := self.by_user[user].get(int(match[1])):
                    raise InputError(f"{path} has one session twice: {twin} and {name}. Give the folder of just one.")
                self.by_user[user][int(match[1])] = name
        if not self.by_user:
            raise InputError(f"{path} has no manifest.json and no USER/session_0001.json files. {KNOWN}")

    def refuse_large_users(self) -> None:
        for user, files in self.by_user.items():
            if sum(self._sizes[name] for name in files.values()) > MOST_USER_BYTES:
                limit = f"{MOST_USER_BYTES // 10**6} MB"
                raise InputError(f"{self._path}: user {user} is larger than the limit of {limit}. Use fewer sessions.")

    def beside(self, file_name: str) -> bytes | None:
        """A file that accompanies the users' folders."""
        return next((self._bytes(name) for name in self._sizes if PurePosixPath(name).name == file_name), None)

    def document(self, name: str) -> dict[str, Any]:
        text = decode(self._bytes(name), self.where(name))
        try:
            document = json.loads(text, strict=False)
            if re.search(r"\\u[dD][89a-fA-F]", text):  # half of a surrogate pair cannot be written out again
                document = json.loads(_SURROGATE.sub("", json.dumps(document, ensure_ascii=False)))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.where(name)} is not valid JSON: {error}. Mend or remove it.") from None
        if not isinstance(document, dict):
            raise InputError(f"{self.where(name)} must hold one JSON object. Mend or remove it.")
        return document

    def where(self, name: str) -> str:
        return f"{self._path}/{name}"

    def _bytes(self, name: str) -> bytes:
        if self._sizes[name] > MOST_FILE_BYTES:
            raise InputError(f"{self.where(name)} is larger than the limit of {MOST_FILE_BYTES // 10**6} MB a file.")
        try:
            return self._zip.read(self._members[name]) if self._zip else (self._path / name).read_bytes()
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise InputError(f"Cannot read {self.where(name)}: {error}. Unpack the zip, or fetch it again.") from None
        except OSError as error:
            raise unreadable(self._path / name, error) from None

    def _zipped(self, archive: zipfile.ZipFile) -> dict[str, int]:
        self._members = {member.filename.replace("\\", "/"): member for member in archive.infolist()}
        self._refuse_too_many(len(self._members))
        for name in self._members:
            if name.startswith("/") or ".." in name.split("/") or re.match(r"[A-Za-z]:", name):
                raise InputError(f"{self._path} has a path that leads out of it ({name!r}), so it is not read.")
        return {name: member.file_size for name, member in self._members.items() if not _hidden(name)}

    def _on_disk(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for depth in range(_MOST_DEPTH):
            for path in self._path.glob("*/" * depth + "*.*"):
                if not _hidden(name := path.relative_to(self._path).as_posix()) and path.is_file():
                    sizes[name] = path.stat().st_size
                    self._refuse_too_many(len(sizes))
        return dict(sorted(sizes.items()))

    def _refuse_too_many(self, count: int) -> None:
        if count > MOST_FILES:
            raise InputError(f"{self._path} has more than the limit of {MOST_FILES:,} files. Split it by user.")


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a folder or a whole zip file. Check the path, or fetch it again.") from None
    except OSError as error:
        raise unreadable(path, error) from None


def _hidden(name: str) -> bool:
    return any((part.startswith(".") and part != ".") or part == "__MACOSX" for part in name.split("/"))
