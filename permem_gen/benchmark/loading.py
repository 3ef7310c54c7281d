"""Tells the kinds of benchmark apart, and opens them."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.locomo.reader import open_locomo
from permem_gen.benchmark.formats.paper.reader import open_paper_layout
from permem_gen.benchmark.formats.release.manifest import MANIFEST
from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.benchmark.formats.run.reader import open_run
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.resources import shipped

Source = str | os.PathLike[str] | Benchmark


def load(source: Source, *, cutoffs: str | os.PathLike[str] | None = None) -> Benchmark:
    """Open `"sample"`, a run folder, a release, the paper's layout (a folder or a zip), or LoCoMo's JSON file.

    A release is a folder or `hf://datasets/owner/name[@tag]`.
    `cutoffs` is a table of each user's last session before the shift, which the paper's layout does not record.
    """
    if isinstance(source, Benchmark):
        return source
    table = typed_path(cutoffs) if cutoffs else None
    if source == "sample":
        return replace(open_paper_layout(shipped("outputs/sample"), table, language="English"), _kind="sample")
    opener = _opener(source)
    if opener is None:
        return open_paper_layout(typed_path(source), table)
    if table:
        raise InputError("Only the paper's layout takes --cutoffs: the others record their own shift. Leave it out.")
    return opener()


def _opener(source: str | os.PathLike[str]) -> Callable[[], Benchmark] | None:
    """None for the paper's layout. The Hub's client and Arrow are slow to import, so they wait until needed."""
    if isinstance(source, str) and "://" in source:
        from permem_gen.benchmark.formats.release.download import open_hub_release

        return partial(open_hub_release, source)
    path = typed_path(source)
    if not path.exists():
        raise InputError(
            f"{path} does not exist. A benchmark is 'sample', a run folder, a release (a folder or "
            "hf://datasets/owner/name@tag), the paper's layout, or LoCoMo's JSON file."
        )
    if (path / MANIFEST).is_file():
        from permem_gen.benchmark.formats.release.reader import open_release

        return partial(open_release, path, path.resolve().name)
    if RunFolder(path).manifest_file.is_file():
        return partial(open_run, path)
    return partial(open_locomo, path) if path.is_file() and path.suffix.lower() == ".json" else None
