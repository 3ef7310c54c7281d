"""Reads a config file, lays it between the preset and the flags, and explains what is wrong with the result."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from permem_gen.core.decoding import PathLike, read_text, typed_path
from permem_gen.core.errors import InputError, suggestion
from permem_gen.core.settings import Settings

S = TypeVar("S", bound=Settings)

_MAX_BYTES = 1_000_000
_PATH_KEYS = ("personas", "domains", "prompts", "cutoffs", "batch_files")


def resolve_settings(
    kind: type[S], defaults: dict[str, Any], written: dict[str, Any], flags: Mapping[str, Any], config: PathLike | None
) -> S:
    given = {name: str(v) if isinstance(v, Path) else v for name, v in flags.items() if v not in (None, ())}
    below = merged(defaults, written)
    if config:
        _validated(kind, below, f"{config}: ")
        _leave_roles_to_flags(below, given)
    return _validated(kind, merged(below, given), "")


def _leave_roles_to_flags(written: dict[str, Any], flags: Mapping[str, Any]) -> None:
    """`--model` and `--api-base` set every role, whatever the file says of it."""
    if "model" in written and flags.get("model", written["model"]).split("/")[0] != written["model"].split("/")[0]:
        for key in ("api_base", "api_key_env"):  # one provider's key must not travel to another's endpoint
            written.pop(key, None)
    if flags.get("model", written.get("model")) != written.get("model", flags.get("model")):
        for key in ("base_model", "context_tokens"):
            written.pop(key, None)
    overridden = ["model", "base_model", "context_tokens", "api_base", "api_key_env"] if "model" in flags else []
    for role in written.get("roles", {}).values():
        for settings in role if isinstance(role, list) else [role]:
            for key in overridden:
                settings.pop(key, None)
            if "api_base" in flags:
                settings["api_base"] = flags["api_base"]


def read_config(config: PathLike | None) -> dict[str, Any]:
    if not config:
        return {}
    path = typed_path(config)
    try:
        written = tomllib.loads(read_text(path, max_bytes=_MAX_BYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text in straight quotes, and write paths with '/'."
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a config.") from None
    for key in _PATH_KEYS:
        value = written.get(key)
        if isinstance(value, str) and value.strip() and "://" not in value:
            written[key] = str(path.parent / typed_path(value.strip()))
    if isinstance(base := written.get("base"), str) and base.strip() and (path.parent / typed_path(base)).is_dir():
        written["base"] = str(path.parent / typed_path(base))  # otherwise it names a Hub repository
    return written


def merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(below)
    for key, value in above.items():
        both_tables = isinstance(value, Mapping) and isinstance(below.get(key), Mapping)
        result[key] = merged(below[key], value) if both_tables else value
    return result


def _validated(kind: type[S], values: dict[str, Any], source: str) -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A mistyped key also shows as a missing one, and is the better clue.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        raise InputError(source + _explain(kind, first)) from None


def _explain(kind: type[Settings], error: ErrorDetails) -> str:
    """Values are left out of the message, since one of them might be a key."""
    known = _setting_names(kind)
    path = [part for part in error["loc"] if isinstance(part, str)]
    if error["type"] != "extra_forbidden":
        name = ".".join(part for part in path if part.isidentifier() and any(part in k.split(".") for k in known))
        problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        return f"setting '{name}': {problem[0].lower()}{problem[1:]}."
    *table, key = path
    unknown = f"there is no setting '{'.'.join(path)}'."
    if key == "api_key":
        return f"{unknown} Keys come from the environment or .env; 'api_key_env' names the variable."
    if table[:1] == ["prices"]:
        table = ["prices"]
    siblings = {name.split(".")[-1] for name in known if name.split(".")[:-1] == table}
    elsewhere = sorted((name for name in known if name.split(".")[-1] == key), key=len)
    if elsewhere:
        home = elsewhere[0].rpartition(".")[0]
        return f"{unknown} '{key}' belongs {f'under [{home}]' if home else 'at the top, above any [table]'}."
    return f"{unknown} {suggestion(key, siblings)}"


def _setting_names(kind: Any, prefix: str = "") -> set[str]:
    if get_origin(kind):
        return {name for argument in get_args(kind) for name in _setting_names(argument, prefix)}
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return set()
    names = {prefix + name for name in kind.model_fields}
    return names.union(*(_setting_names(f.annotation, f"{prefix}{name}.") for name, f in kind.model_fields.items()))
