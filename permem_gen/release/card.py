"""The dataset card, which says only what the manifest says."""

import json
import re
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

from huggingface_hub import DatasetCardData
from jinja2 import Environment, StrictUndefined

from permem_gen.benchmark.formats.release.manifest import GenerationRecord, ReleaseManifest
from permem_gen.benchmark.splits import SPLITS
from permem_gen.release.provenance import NO_LICENSE, SYNTHETIC

_SIZES = {"n<1K": 10**3, "1K<n<10K": 10**4, "10K<n<100K": 10**5, "100K<n<1M": 10**6, "1M<n<10M": 10**7}
# Whatever could start markup, HTML, a formula or an automatic link.
_MARKUP = re.compile(r"[\\`*\[\]<>|&#~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


class _Verbatim(str):
    """Text that is safe where the template puts it. All else is escaped."""


def card(manifest: ReleaseManifest) -> str:
    environment = Environment(
        finalize=_as_text, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    template = environment.from_string(files(__package__).joinpath("card.md.jinja").read_text(encoding="utf-8"))
    rows = {
        config: [sum(shard.rows for shard in shards if shard.split == split) for split in SPLITS]
        for config, shards in manifest.configs.items()
    }
    recipe = manifest.origin.recipe
    return template.render(
        dict(manifest),
        metadata=_Verbatim(_metadata(manifest, max(map(sum, rows.values())))),
        licensed=manifest.license != NO_LICENSE,
        synthetic=manifest.origin.kind in SYNTHETIC,
        rows=rows,
        recipe=recipe,
        config_file=_Verbatim("\n".join(_config_lines(recipe))) if recipe else "",
    )


def _as_text(value: object) -> str:
    if isinstance(value, _Verbatim):
        return value
    if isinstance(value, int | float):
        return f"{value:,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:.3g}"
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in str(value)).split())
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", line)


def _metadata(manifest: ReleaseManifest, most_rows: int) -> str:
    """Files are named one by one, since a pattern could take in somebody else's."""
    configs = [
        {
            "config_name": config,
            **({"default": True} if config == "sessions_static" else {}),
            "data_files": [
                {"split": split, "path": paths}
                for split in SPLITS
                if (paths := [shard.path for shard in shards if shard.split == split])
            ],
        }
        for config, shards in manifest.configs.items()
    ]
    metadata = DatasetCardData(
        license=manifest.license,
        language=["en"] if manifest.language == "English" else None,
        size_categories=[next((name for name, limit in _SIZES.items() if most_rows < limit), "10M<n<100M")],
        tags=["permem-gen", "memory", "benchmark", *(["synthetic"] if manifest.origin.kind in SYNTHETIC else [])],
        configs=configs,
    )
    return str(metadata.to_yaml())


def _config_lines(recipe: GenerationRecord) -> Iterator[str]:
    """The run's settings as a file for `generate --config`."""
    settings = dict(recipe.settings)
    settings["domains"] = [domain["name"] for domain in settings.get("domains", [])]
    if settings.get("personas") == "built-in":
        del settings["personas"]
    yield from _assignments(settings)
    for role, players in recipe.models.items():
        for player in players:
            yield "[[roles.judges]]" if role == "judge" else f"[roles.{_key(role)}]"
            params = dict(player.params)
            named = {name: params.pop(name, None) for name in ("temperature", "reasoning_effort")}
            yield from _assignments({"model": player.model, **named, "params": params})


def _assignments(table: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, f"{prefix}{_key(key)}.")
        elif value is not None:
            yield f"{prefix}{_key(key)} = {_toml(value)}"


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key)


def _toml(value: Any) -> str:
    """One line, with nothing that could end the code block or pass for HTML."""
    return re.sub("[`<\x7f-\x9f\u2028\u2029]", lambda m: f"\\u{ord(m[0]):04x}", json.dumps(value, ensure_ascii=False))
