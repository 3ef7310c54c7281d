"""Ids that can name a file on any system."""

import hashlib
import re
import unicodedata

# Lower case only, since macOS and Windows take `Ann` and `ann` for one file.
_SAFE = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def safe_id(raw: str) -> str:
    """`raw` if it is safe, or else what is readable of it and a hash of all of it."""
    if _SAFE.fullmatch(raw) and not _WINDOWS_DEVICE.fullmatch(raw):
        return raw
    unaccented = unicodedata.normalize("NFKD", raw).encode("ascii", "ignore").decode()
    readable = "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))[:40].rstrip("-")
    return f"{readable or 'id'}-{fingerprint(raw)}"


def fingerprint(text: str) -> str:
    """16 hex digits: enough that millions of texts do not collide."""
    composed = unicodedata.normalize("NFC", text)
    return hashlib.sha256(composed.encode(errors="surrogatepass")).hexdigest()[:16]
