"""Every error a user can meet. Each message names the cause and the remedy."""

import difflib
import json
import sys
from collections.abc import Iterable


class PermemError(Exception):
    """The job failed. Nothing that was paid for is lost."""

    exit_status = 1


class InputError(PermemError):
    """A flag, a setting or a file cannot be used."""

    exit_status = 2


class Unfinished(PermemError):
    """The job stopped part-way, and running it again continues it."""

    exit_status = 3


class CallFailed(PermemError):
    """One model call gave no usable reply. Its step is recorded as failed, and the others go on."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind

    def __reduce__(self) -> tuple[type["CallFailed"], tuple[str, str]]:
        return CallFailed, (self.kind, str(self))


def suggestion(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them all."""
    names = sorted(known)
    nearest = difflib.get_close_matches(typed.lower().replace("-", "_"), names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."


def missing_extra(extra: str, needed_for: str) -> InputError:
    return InputError(f"{needed_for} needs the '{extra}' extra. {_how_to_install(extra)}")


def _how_to_install(extra: str) -> str:
    """From where this copy came, and into its environment."""
    from importlib.metadata import distribution

    installed = distribution("permem-gen")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        return f"In your clone of the project, run: uv sync --extra {extra}  (or: pip install -e '.[{extra}]')"
    source = origin.get("url")
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    wanted = f"permem-gen[{extra}]" + (f" @ {source}" if source else f"=={installed.version}")
    if (installed.read_text("INSTALLER") or "").strip() == "uv":
        return f'Run: uv pip install --python "{sys.executable}" "{wanted}"'
    return f'Run: "{sys.executable}" -m pip install "{wanted}"'
