"""Writes a release: Parquet shards, a manifest, and a dataset card and Croissant metadata made from the manifest."""

import heapq
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from permem_gen.auditing.audit import audit
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.release.manifest import (
    CARD,
    MANIFEST,
    RELEASE_FORMAT,
    AuditResult,
    Measure,
    ReleaseManifest,
    Survey,
)
from permem_gen.benchmark.schema import Variant
from permem_gen.benchmark.summary import Spread, stats
from permem_gen.core.files import write_text
from permem_gen.core.ids import fingerprint
from permem_gen.release.card import card
from permem_gen.release.croissant import CROISSANT, croissant
from permem_gen.release.provenance import Provenance
from permem_gen.release.shards import write_shards

CANARY = "BENCHMARK DATA: DO NOT TRAIN LANGUAGE MODELS ON IT. permem-gen canary 7c1f0b52-93ad-4e68-b0d4-5a6e2f81c937"
"""The same in every release, so that one search finds them all in a training corpus."""

SURVEYED_USERS = 50
"""The audit and the statistics compare users with each other, so their cost is bounded by taking a sample."""


def write_release(benchmark: Benchmark, folder: Path, provenance: Provenance) -> None:
    variants: list[Variant] = ["static", "dynamic"] if any(user.shift for user in benchmark) else ["static"]
    manifest = ReleaseManifest(
        format_version=RELEASE_FORMAT,
        permem_gen_version=version("permem-gen"),
        license=provenance.license,
        attribution=provenance.attribution,
        canary=CANARY,
        language=benchmark.language,
        origin=provenance.origin,
        missing_users=benchmark.missing_users,
        failed_sessions=benchmark.failed_sessions,
        failed_are_excluded=benchmark._failed_are_excluded and bool(benchmark.failed_sessions),
        survey=_survey(benchmark),
        shards=write_shards(benchmark, folder, variants, CANARY),
    )
    write_text(folder / MANIFEST, manifest.model_dump_json(indent=1) + "\n")
    write_text(folder / CARD, card(manifest))
    write_text(folder / CROISSANT, croissant(manifest))


def _survey(benchmark: Benchmark) -> Survey:
    chosen = sorted(heapq.nsmallest(SURVEYED_USERS, benchmark.user_ids, key=fingerprint))
    sample = replace(benchmark, name="The benchmark", user_ids=chosen)  # its own name is a local folder's
    figures = stats(sample)
    columns: dict[Variant, dict[str, Spread]] = {"static": figures.static, "dynamic": figures.dynamic or {}}
    return Survey(
        users=len(sample),
        statistics=[
            Measure(variant=variant, name=name, **dict(spread))
            for variant, column in columns.items()
            for name, spread in column.items()
        ],
        profile_similarity=figures.profile_similarity.mean if figures.profile_similarity else None,
        audit=[AuditResult(title=c.title, status=c.status, summary=c.summary) for c in audit(sample).checks],
    )
