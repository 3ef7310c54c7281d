"""The one place where a user's text file becomes a string."""

import os
from functools import cache
from pathlib import Path

import chardet

from permem_gen.core.display import notify
from permem_gen.core.errors import InputError

PathLike = str | os.PathLike[str]
MAX_BYTES = 256 * 2**20
_notify_once = cache(notify)


def read_text(path: Path, *, max_bytes: int = MAX_BYTES) -> str:
    """The file's text, with `\\n` for every line ending and no byte-order mark."""
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > max_bytes
            data = b"" if too_large else file.read(max_bytes + 1)
    except OSError as error:
        raise unreadable(path, error) from error
    if too_large or len(data) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 2**20:.3g} MB. Use a smaller file.")
    return decode(data, path.name)


def decode(data: bytes, name: str) -> str:
    """Like `read_text`, for bytes that came from the file called `name`."""
    # Left to choose among DOS and mainframe encodings too, chardet garbles short Western European files.
    found = chardet.detect(data, max_bytes=len(data) or 1, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    encoding = "utf-8"
    if found and found.lower() not in ("ascii", "utf-8", "utf-8-sig"):
        encoding = os.environ.get("PERMEM_GEN_ENCODING") or found
        _notify_once(f"{name} is not UTF-8, and is read as {encoding}. If it looks garbled, give --encoding NAME.")
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f'{name} cannot be read as text ({error}). Save it as UTF-8 (in a spreadsheet, "CSV UTF-8"), '
            "or name its encoding, as in --encoding cp1250."
        ) from None
    # Files that were joined keep their marks, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}, line {line}: a NUL byte, so this is not a text file, or it is damaged.")
    return text


def typed_path(typed: PathLike) -> Path:
    """A path from a flag or a setting, with `~` expanded where it names a home folder."""
    if not str(typed).strip() or "\0" in str(typed):
        raise InputError(f"{typed!r} is not a path. Name a file.")
    return Path(os.path.expanduser(typed))  # noqa: PTH111 (pathlib's version raises on `~draft.csv`)


def unreadable(path: Path, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path} does not exist. Check the path.")
    if isinstance(error, IsADirectoryError):
        return InputError(f"{path} is a folder. Name a file in it.")
    return InputError(f"{path} cannot be read: {error.strerror or error}.")
