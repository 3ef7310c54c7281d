"""The frozen files in data/, and ways to compare with them that allow for added fields."""

import json
import shutil
from pathlib import Path

from conftest import cli

DATA = Path(__file__).parent / "data"
FINISHED_USERS = ["ana", "dee", "eli"]


def unpack(name):
    """Into the test's working folder."""
    shutil.unpack_archive(DATA / f"{name}.zip", ".")


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def narrowed(now, released):
    """`now`, without the fields that `released` lacks."""
    if hasattr(now, "model_dump"):
        now = now.model_dump(mode="json")
    if isinstance(now, dict) and isinstance(released, dict):
        return {key: narrowed(value, released[key]) for key, value in now.items() if key in released}
    if isinstance(now, list) and isinstance(released, list) and len(now) == len(released):
        return [narrowed(*pair) for pair in zip(now, released, strict=True)]
    return now


def assert_same(now, released):
    assert narrowed(now, released) == released


def succeeds(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    return result


def generate_again(provider, out):
    """The command that wrote the run folder `out`."""
    connection = ["--model", "openai/scripted", "--api-base", provider.url]
    return succeeds("generate", "--out", out, "--config", f"{out}.toml", *connection)
