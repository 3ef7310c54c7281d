"""Keeps local paths out of a page that is made to be shared. Results echo names as typed: `snapshots:/data/mem`."""

import re
from typing import Any

_ROOT = r"(?:(?<![^\s:=('\"])|(?<=local/))(?:~?/(?![/\s])|[A-Za-z]:[\\/](?!/)|\\\\|\.\.[\\/])"
_PATH_IN_NAME = re.compile(f"{_ROOT}.+")
_PATH_IN_PROSE = re.compile(rf"{_ROOT}[^\s,;'\")]+")


class PathHider:
    """Cuts each path to its last part, and numbers those that would then look alike."""

    def __init__(self, names: list[str]) -> None:
        """Paths in `names` are known to run to the name's end, spaces and all."""
        self._short: dict[str, str] = {}
        for name in names:
            _PATH_IN_NAME.sub(self._shorten, name)

    def __call__(self, value: Any) -> Any:
        """A copy of plain data, with the paths in its strings cut."""
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if not isinstance(value, str):
            return value
        for path in sorted(self._short, key=len, reverse=True):
            value = value.replace(path, self._short[path])
        return _PATH_IN_PROSE.sub(self._shorten, value)

    def _shorten(self, match: re.Match[str]) -> str:
        if match[0] not in self._short:
            last = short = re.split(r"[\\/]", match[0].rstrip("\\/"))[-1]
            while short in self._short.values():
                short = f"{last} ({len(self._short) + 1})" if short == last else f"{short}'"
            self._short[match[0]] = short
        return self._short[match[0]]
