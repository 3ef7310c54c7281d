"""Validates a benchmark, and writes it in one of the formats that `benchmark/formats/` registers."""

from dataclasses import replace
from pkgutil import resolve_name

from permem_gen.auditing.validation import validate
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.loading import Source, load, load_sessions
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError, PermemError, suggestion
from permem_gen.core.files import new_folder, write_text
from permem_gen.release import EXPORTS
from permem_gen.release.parquet import write_release
from permem_gen.release.provenance import NO_LICENSE, Provenance, provenance


def export(
    benchmark: Source,
    out: PathLike,
    *,
    format: str,
    license: str | None = None,
    attribution: str | None = None,
    exclude_failed: bool = False,
) -> None:
    """Write a benchmark's finished sessions to a folder, which gets all of them or none.

    Args:
        benchmark: Anything that `load` takes.
        out: A new or empty folder.
        format: `parquet` (a release), `permembench`, `longmemeval`, `locomo` or `sft`.
        license: The data's licence, as the Hub names it, such as `cc-by-4.0`.
        attribution: The credit that your sources are owed.
        exclude_failed: Give up on failed sessions, on record, so that the release counts as finished.
    """
    if format not in EXPORTS:
        raise InputError(f"There is no format '{format}'. {suggestion(format, EXPORTS)}")
    benchmark = excluding_failed(load(benchmark)) if exclude_failed else load(benchmark)
    require_valid(benchmark)
    terms = provenance(benchmark, license, attribution)
    with new_folder(typed_path(out)) as folder:
        if format == "parquet":
            write_release(benchmark, folder, terms)
        else:
            resolve_name(EXPORTS[format])(benchmark, folder)
            if notice := _notice(terms):
                write_text(folder / "NOTICE.txt", notice)


def excluding_failed(benchmark: Benchmark) -> Benchmark:
    return replace(benchmark, _failed_are_excluded=True)


def require_valid(benchmark: Benchmark) -> None:
    load_sessions(benchmark)
    if problems := validate(benchmark):
        raise PermemError(f"{benchmark.name} is not valid ({problems[0]}). `permem-gen validate` lists every problem.")


def _notice(terms: Provenance) -> str:
    """The other tools' formats have no place for the data's terms."""
    lines = ["" if terms.license == NO_LICENSE else f"Licence: {terms.license}", terms.attribution]
    return "".join(f"{line}\n" for line in lines if line)
