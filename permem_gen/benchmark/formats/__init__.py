"""The formats of a benchmark on disk. To add one, write a module here and give it a line in `FORMATS`.

Functions are named as `module:function`, and imported when used, so that `--help` stays quick.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    recognises: Callable[[Path], bool] | None = None
    read: str = ""
    """Takes the path, and returns a `Benchmark`."""
    write: str = ""
    """Takes a `Benchmark` and an empty folder. `export --format` offers the formats that have one."""


# `load` takes the first that recognises a path, and the paper's layout if none does.
FORMATS = {
    "release": Format(lambda path: (path / "release_manifest.json").is_file(), read="release.reader:open_release"),
    "run": Format(lambda path: (path / "manifest.json").is_file(), read="run.reader:open_run"),
    "permembench": Format(write="paper.writer:write_permembench"),
    "longmemeval": Format(write="longmemeval:write_longmemeval"),
    "locomo": Format(
        lambda path: path.is_file() and path.suffix.lower() == ".json",
        read="locomo.reader:open_locomo",
        write="locomo.writer:write_locomo",
    ),
}
