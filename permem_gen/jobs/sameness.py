"""The one check of whether a folder holds the same job. A setting counts unless it is known to be harmless."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from permem_gen.llm.settings import CallSettings, ModelSettings

# How calls are made. The models and their sampling parameters are recorded by role instead.
_HOW_CALLS_ARE_MADE = {*ModelSettings.model_fields, "roles", "prices", "concurrency", "max_cost", "retries", "timeout"}
_HOW_CALLS_ARE_MADE |= {"batch", "batch_files", "engine"}


class Identity(NamedTuple):
    """All that a job's output depends on, besides its data."""

    settings: Mapping[str, Any]
    models: Mapping[str, Mapping[str, Any]]
    """By role, the model's name and its sampling parameters."""
    prompts: Mapping[str, str]
    """By name, their hashes."""


def recorded(settings: CallSettings, *, leave_out: Collection[str] = ()) -> dict[str, Any]:
    """The settings that can shape a job's output, as JSON."""
    return settings.model_dump(mode="json", exclude={*_HOW_CALLS_ARE_MADE, *leave_out})


def changes(old: Identity, new: Identity, defaults: Mapping[str, Any]) -> dict[str, str]:
    """Each difference by name, in words. A setting that `old` lacks came with a later release, and had its default."""
    before, after = _named(old), _named(new)
    before = {name: value for name, value in _flattened(defaults) if name in after} | before
    found = {}
    for name in dict.fromkeys([*before, *after]):
        if (was := before.get(name, "unset")) != (now := after.get(name, "unset")):
            brief = not name.startswith("prompt ") and len(f"{was}{now}") < 200
            found[name] = f"{name} was {was}, and is now {now}" if brief else f"{name} changed"
    return found


def _named(identity: Identity) -> dict[str, Any]:
    models = {f"{role} {name}": value for role, own in identity.models.items() for name, value in own.items()}
    prompts = {f"prompt {name}": digest for name, digest in identity.prompts.items()}
    return dict(_flattened(identity.settings)) | models | prompts


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
