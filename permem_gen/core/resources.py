"""Finds the data that ships with the package."""

import importlib.util
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def shipped(name: str) -> Path:
    """A top-level folder of the project: its copy in the wheel, or the original in a checkout."""
    in_wheel = _PACKAGE / "_data" / name
    return in_wheel if in_wheel.exists() else _PACKAGE.parent / name


def in_litellm(name: str) -> Path:
    """A file that LiteLLM ships, found without the cost of importing it."""
    spec = importlib.util.find_spec("litellm")
    assert spec and spec.origin
    return Path(spec.origin).parent / name
