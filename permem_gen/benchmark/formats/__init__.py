"""The formats of a benchmark on disk. To add one, write a module here and give it a line in `FORMATS`.

Functions are named as `module:function`, and imported when used, so that `--help` stays quick.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    recognises: Callable[[Path], bool] | None = None
    read: str = ""
    """Takes the path, and returns a `Benchmark`. With `keys`, it takes a `JsonFile`."""
    write: str = ""
    """Takes a `Benchmark` and an empty folder. `export --format` offers the formats that have one."""
    keys: tuple[str, ...] = ()
    """For a format of one JSON or JSONL file: any of these in its first item tells it from the others."""


KNOWN = (
    "A benchmark is 'reference', 'sample', a run folder, a release (a folder or hf://datasets/owner/name@tag), the "
    "paper's layout (a folder or a zip), a ChatGPT export (conversations.json or its zip), or a JSON or JSONL file of "
    "OpenAI-style messages, LoCoMo, LongMemEval or HaluMem."
)

# `load` takes the first that recognises a path or its content, and the paper's layout for any other folder or zip.
FORMATS = {
    "release": Format(lambda path: (path / "release_manifest.json").is_file(), read="release.reader:open_release"),
    "run": Format(lambda path: (path / "manifest.json").is_file(), read="run.reader:open_run"),
    "permembench": Format(write="paper.writer:write_permembench"),
    "longmemeval": Format(
        keys=("haystack_sessions",),
        read="longmemeval.reader:open_longmemeval",
        write="longmemeval.writer:write_longmemeval",
    ),
    "locomo": Format(keys=("conversation",), read="locomo.reader:open_locomo", write="locomo.writer:write_locomo"),
    "halumem": Format(keys=("persona_info",), read="halumem:open_halumem"),
    "chatgpt": Format(keys=("mapping",), read="chatgpt:open_chatgpt"),
    "messages": Format(keys=("messages", "role"), read="messages:open_messages"),
}
