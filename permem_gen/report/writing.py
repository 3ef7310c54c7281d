"""Writes a benchmark's report."""

import os
from collections.abc import Iterable
from pathlib import Path

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.release.manifest import MANIFEST, read_release_manifest
from permem_gen.benchmark.loading import Source, load_sessions
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.files import write_text
from permem_gen.core.resources import shipped
from permem_gen.generation.quality_summary import ItemQuality, Quality
from permem_gen.generation.status import status
from permem_gen.llm.usage import Usage
from permem_gen.report.contents import page
from permem_gen.scoring.baselines import baseline_folders, own_folders


def write_report(
    bench: Source,
    out: PathLike,
    *,
    results: PathLike | Iterable[PathLike] | None = None,
    ratings: PathLike | Iterable[PathLike] | None = None,
    cutoffs: PathLike | None = None,
) -> Path:
    """Write one HTML file that needs no server and no network, and return its path.

    Args:
        bench: Anything that `load` takes.
        out: The file to write, or to replace.
        results: The `out` of `gate` or `evaluate` on this benchmark, or a list of them. They may cover different
            users, budgets and judges: the page compares only what was scored alike. `"baselines"` adds the results
            that ship for `reference`.
        ratings: A sheet that a person has filled in, the `--out` of `permem-gen quality`, or a list of those.
        cutoffs: As for `load`.
    """
    path = typed_path(out)
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} is not the name of an HTML file. Give --out one such as report.html.")
    benchmark = load_sessions(bench, cutoffs)
    is_reference = benchmark._folder is not None and benchmark._folder.samefile(shipped("outputs/reference"))
    folders, with_baselines = own_folders(_each(results))
    if with_baselines:
        if not is_reference:
            raise InputError("The baselines were scored on 'reference'. Give that as BENCH, or leave them out.")
        folders += baseline_folders()
    sheets = [typed_path(sheet) for sheet in _each(ratings)]
    if is_reference:
        sheets.append(shipped("outputs/reference/label_ratings.jsonl"))
    write_text(path, page(benchmark, folders, sheets, *_quality_and_cost(benchmark)))
    return path


def _each(given: PathLike | Iterable[PathLike] | None) -> list[PathLike]:
    return [given] if isinstance(given, str | os.PathLike) else list(given or ())


def _quality_and_cost(benchmark: Benchmark) -> tuple[Quality | None, list[Usage]]:
    """A run records both, a release only its pass rates, and other data neither."""
    if benchmark._folder is None:
        return None, []
    if benchmark._kind == "run":
        run = status(benchmark._folder)
        return run.quality, run.usage
    origin = read_release_manifest(benchmark._folder / MANIFEST, benchmark.name).origin
    items = [ItemQuality(**dict(rate), pass_rate_by_rater={}) for rate in origin.quality]
    return Quality(items=items, failed_ratings=0, caveats=origin.quality_caveats) if items else None, []
