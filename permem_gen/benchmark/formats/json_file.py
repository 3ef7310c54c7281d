"""The items of a benchmark that is one JSON or JSONL file, whichever way it was saved."""

import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from permem_gen.benchmark.formats import KNOWN
from permem_gen.core.decoding import decode, read_text
from permem_gen.core.errors import InputError
from permem_gen.core.tables.json_rows import json_items

_MOST_BYTES = 2**30
_CHATGPT_FILE = re.compile(r"(?!.*(?:^|/)(?:\.|__MACOSX))(?:.*/)?conversations(?:-\d+)?\.json")


@dataclass(frozen=True)
class JsonFile:
    path: Path
    items: list[Any]

    def keys(self) -> set[str]:
        """Those of its first item, which may be a chat's bare list of messages."""
        return set(table(next(iter(items(next(filter(None, self.items), None))), None)))


def read_json_file(path: Path) -> JsonFile | None:
    """None for a folder or a zip, unless it is a ChatGPT export."""
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if _CHATGPT_FILE.fullmatch(file.name))
        texts = [read_text(file, max_bytes=_MOST_BYTES) for file in files]
    elif zipfile.is_zipfile(path) or path.suffix.lower() == ".zip":
        texts = _zipped_chats(path)
    else:
        texts = [read_text(path, max_bytes=_MOST_BYTES)]
        if not texts[0].lstrip().startswith(("[", "{")):
            raise InputError(f"{path} is in no known format. {KNOWN}")
    found = [item for text in texts for item, _ in json_items(text, str(path), unwrap=False)]
    return JsonFile(path, found) if texts else None


def _zipped_chats(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _CHATGPT_FILE.fullmatch(member.filename)]
            if sum(member.file_size for member in members) > _MOST_BYTES:
                raise InputError(f"The chats in {path} are larger than the limit of {_MOST_BYTES // 2**20:,} MB.")
            return [decode(archive.read(member), member.filename) for member in members]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise InputError(f"{path} is not a folder or a whole zip file. Check the path, or fetch it again.") from None


def text(value: Any) -> str:
    # Half of a surrogate pair is valid in JSON, but could not be written out again.
    return "" if value is None else str(value).encode(errors="ignore").decode().strip()


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
