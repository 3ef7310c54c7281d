"""Where a benchmark came from and under what terms, with nothing in it that belongs to this machine."""

import re
from typing import NamedTuple

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.release.manifest import (
    MANIFEST,
    GenerationRecord,
    ModelRecord,
    Origin,
    PassRate,
    read_release_manifest,
)
from permem_gen.benchmark.formats.run.folder import ModelEntry, RunFolder
from permem_gen.core.errors import InputError
from permem_gen.core.files import read_record
from permem_gen.generation.quality_summary import Quality

NO_LICENSE = "unknown"
SYNTHETIC = ("generated", "sample", "paper_layout")
"""The origins whose chats no person had."""

# By format, the name, licence and credit of outside data.
_OUTSIDE = {
    "locomo": (
        "LoCoMo",
        "cc-by-nc-4.0",
        'LoCoMo is by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang ("Evaluating Very Long-Term Conversational '
        'Memory of LLM Agents", 2024), under CC BY-NC 4.0. Its format was changed here.',
    ),
    "halumem": (
        "HaluMem",
        "cc-by-nc-nd-4.0",
        "HaluMem is by MemTensor, under CC BY-NC-ND 4.0. Its format was changed here.",
    ),
    "longmemeval": (
        "LongMemEval",
        "mit",
        "LongMemEval is by Wu et al. (2025), under the MIT licence. Its format was changed here.",
    ),
}
_NEMOTRON = (
    "The personas are from NVIDIA's Nemotron-Personas, under CC BY 4.0. Each is a row's columns, joined into one text."
)
_LICENSE_ID = re.compile(r"[a-z0-9][a-z0-9._+-]{0,63}")

# What is not named here stays at home, so a new setting cannot leak an address or a path by default.
_SETTINGS = ("preset", "users", "twins", "variant", "shifts", "language", "personas", "min_age", "domains")
_SETTING_TABLES = ("plan", "dialogue", "quality", "aids")
_WORD_PARAMS = ("reasoning_effort", "verbosity")
_LOCATION = re.compile(r"(^|/)([/~.]|[A-Za-z]:[/\\]|arn:)|\\")


class Provenance(NamedTuple):
    origin: Origin
    license: str
    attribution: str


def provenance(benchmark: Benchmark, license: str | None, attribution: str | None) -> Provenance:
    """`license` and `attribution` are the publisher's. The credit that a known source is owed is always kept."""
    known = _recorded(benchmark)
    chosen = known.license if license is None else license.strip().lower()
    if not _LICENSE_ID.fullmatch(chosen):
        raise InputError("--license takes one of the Hub's identifiers, such as cc-by-4.0, apache-2.0 or other.")
    if (outside := _OUTSIDE.get(known.origin.kind)) and chosen != outside[1]:
        raise InputError(f"{outside[0]}'s data is under {outside[1]}, and cannot be relicensed. Leave out --license.")
    added = " ".join((attribution or "").encode(errors="replace").decode().split())
    credit = known.attribution if added in known.attribution else f"{known.attribution} {added}".strip()
    return Provenance(known.origin, chosen, credit)


def _recorded(benchmark: Benchmark) -> Provenance:
    kind, folder = benchmark._kind, benchmark._folder
    if kind == "run" or kind == "release":
        assert folder is not None
        if kind == "run":
            return _of_run(RunFolder(folder))
        manifest = read_release_manifest(folder / MANIFEST, benchmark.name)
        return Provenance(manifest.origin, manifest.license, manifest.attribution)
    origin = Origin(kind=kind, anomalies=benchmark.anomalies)
    return Provenance(origin, *_OUTSIDE[kind][1:]) if kind in _OUTSIDE else Provenance(origin, NO_LICENSE, "")


def _of_run(folder: RunFolder) -> Provenance:
    manifest = folder.read_manifest()
    settings = {key: manifest.config[key] for key in (*_SETTINGS, *_SETTING_TABLES) if key in manifest.config}
    recipe = GenerationRecord(
        permem_gen_version=manifest.permem_gen_version,
        settings={"seed": manifest.seed} | settings,
        models={role: list(map(_model_record, entries)) for role, entries in manifest.models.items()},
        prompts=manifest.prompts,
    )
    quality = read_record(folder.quality_file, Quality) if folder.quality_file.exists() else None
    caveats = quality.caveats if quality else []
    for name in sorted({entry.model for entries in manifest.models.values() for entry in entries}, reverse=True):
        caveats = [caveat.replace(name, _without_location(name)) for caveat in caveats]
    rates = (
        [PassRate(**item.model_dump(include=set(PassRate.model_fields))) for item in quality.items] if quality else []
    )
    origin = Origin(kind="generated", recipe=recipe, quality=rates, quality_caveats=caveats)
    return Provenance(origin, NO_LICENSE, _NEMOTRON if "nemotron" in str(settings.get("personas")).lower() else "")


def _model_record(entry: ModelEntry) -> ModelRecord:
    """Other parameters may name a region, a project or an endpoint."""
    params = {k: value for k, value in entry.params.items() if isinstance(value, int | float) or k in _WORD_PARAMS}
    return ModelRecord(model=_without_location(entry.model), params=params)


def _without_location(model: str) -> str:
    """A self-hosted model is often served under the path of its weights."""
    if not _LOCATION.search(model):
        return model
    parts = re.split(r"[/\\]+", model.strip("/\\"))
    return f"{parts[0]}/{parts[-1]}"
