"""The formats that a benchmark can be exported in."""

import os
from dataclasses import replace

from permem_gen.auditing.validation import validate
from permem_gen.benchmark.dataset import Benchmark, require_sessions
from permem_gen.benchmark.formats.locomo.writer import write_locomo
from permem_gen.benchmark.formats.longmemeval import write_longmemeval
from permem_gen.benchmark.formats.paper.writer import write_permembench
from permem_gen.benchmark.loading import Source, load
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError, PermemError, suggestion
from permem_gen.core.files import new_folder, write_text
from permem_gen.release.parquet import write_release
from permem_gen.release.provenance import NO_LICENSE, Provenance, provenance
from permem_gen.release.sft import write_sft

_OTHER_TOOLS = {
    "permembench": write_permembench,
    "longmemeval": write_longmemeval,
    "locomo": write_locomo,
    "sft": write_sft,
}
_FORMATS = ("parquet", *_OTHER_TOOLS)


def export(
    benchmark: Source,
    out: str | os.PathLike[str],
    *,
    format: str,
    license: str | None = None,
    attribution: str | None = None,
    exclude_failed: bool = False,
) -> None:
    """Write the benchmark's finished sessions to a new folder, which appears whole or not at all.

    `license` is the data's, as the Hub names it, and `attribution` the credit that your sources are owed.
    `exclude_failed` gives up on failed sessions, on record, so that the release counts as finished.
    """
    if format not in _FORMATS:
        raise InputError(f"There is no format '{format}'. {suggestion(format, _FORMATS)}")
    benchmark = excluding_failed(load(benchmark)) if exclude_failed else load(benchmark)
    require_valid(benchmark)
    terms = provenance(benchmark, license, attribution)
    with new_folder(typed_path(out)) as folder:
        if format == "parquet":
            write_release(benchmark, folder, terms)
        else:
            _OTHER_TOOLS[format](benchmark, folder)
            if notice := _notice(terms):
                write_text(folder / "NOTICE.txt", notice)


def excluding_failed(benchmark: Benchmark) -> Benchmark:
    return replace(benchmark, _failed_are_excluded=True)


def require_valid(benchmark: Benchmark) -> None:
    require_sessions(benchmark)
    if problems := validate(benchmark):
        raise PermemError(f"{benchmark.name} is not valid ({problems[0]}). `permem-gen validate` lists every problem.")


def _notice(terms: Provenance) -> str:
    """The other tools' formats have no place for the data's terms."""
    lines = [f"Licence: {terms.license}"] * (terms.license != NO_LICENSE) + [terms.attribution]
    return "".join(f"{line}\n" for line in lines if line)
