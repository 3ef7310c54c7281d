"""The one place where a user's text file becomes a string."""

import codecs
import os
import re
from pathlib import Path

from permem_gen.core.errors import InputError

PathLike = str | os.PathLike[str]

MAX_BYTES = 256 * 2**20

_SAVE_AS_UTF8 = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Nearly any bytes decode as Windows-1252, so other encodings are told by what they turn into.
_MOJIBAKE = re.compile(
    r"""
      [^\x00-\x7f\xa0]{4}                               # a word in another script
    | (?<![A-Za-z])[À-ÿ]{3}(?![A-Za-z])                 # a short one
    | [ƒ†‡ˆ‹˜¤¦¨¬¯¸\ufffd] | ‚[^A-Za-z]                 # lead bytes of Shift-JIS, Mac Roman and DOS letters
    | [¡-¿][¡-¿À-ÿ](?![A-Za-z])(?<![«»°²³¡¿\xa0].)      # a lone Korean or Chinese character
    | [A-Za-z][¡-¬®-³¶¹-¿][a-z] | [a-z][ŽŠŒŸ]           # a Central European or Mac Roman letter
    | [ÂÃ][\xa0-¿] | â€                                 # UTF-8 in the same file
    """,
    re.VERBOSE,
)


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


def decode(data: bytes, name: str) -> str:
    """Like `read_text`, for bytes that came from the file called `name`."""
    text = _marked(data, name) or _wide(data) or _narrow(data, name)
    # Files that were joined keep their marks, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{name}, line {line}: a NUL byte, so this is not a text file, or it is damaged.")
    return text


def _marked(data: bytes, name: str) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            try:
                return data.decode(encoding)
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{name} starts as {encoding.upper()} but is not, at byte {error.start:,}. {_SAVE_AS_UTF8}"
                ) from error
    return None


def _wide(data: bytes) -> str | None:
    """UTF-16 or UTF-32 with no mark: only the right byte order shows the text's spaces and punctuation."""
    if b"\0" not in data:
        return None
    readings = []
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text and _ascii_share(text) > 0.1:
            readings.append(text)
    return max(readings, key=_ascii_share, default=None)


def _ascii_share(text: str) -> float:
    return len(text.encode("ascii", "ignore")) / len(text)


def _narrow(data: bytes, name: str) -> str:
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    if "\0" not in text and (garbled := _MOJIBAKE.search(text)):
        line = text.count("\n", 0, garbled.start()) + 1
        raise InputError(
            f"{name}, line {line}: the encoding is not UTF-8, UTF-16 or Windows-1252, and others "
            f"(CP949, Shift-JIS, GBK, Windows-1251...) cannot be told apart. {_SAVE_AS_UTF8}"
        )
    return text
