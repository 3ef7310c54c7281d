"""Reads the times that chat logs carry."""

import datetime
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

_TIME = TypeAdapter(datetime.datetime)


def time_of(value: Any, pattern: str = "") -> datetime.datetime | None:
    """In the format's own `pattern`, or else ISO 8601 or Unix time. The clock reads as it was written, with no zone."""
    with suppress(ValueError):
        if pattern:
            return datetime.datetime.strptime(str(value).strip(), pattern)
        return _TIME.validate_python(value).replace(tzinfo=None)
    return time_of(value) if pattern else None
