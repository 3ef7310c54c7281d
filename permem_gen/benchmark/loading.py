"""Opens a benchmark, whatever its format."""

from dataclasses import replace
from pkgutil import resolve_name

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats import FORMATS
from permem_gen.benchmark.formats.paper.reader import open_paper_layout
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError, Unfinished
from permem_gen.core.resources import shipped

Source = PathLike | Benchmark


def load(source: Source, *, cutoffs: PathLike | None = None) -> Benchmark:
    """Open a benchmark.

    Args:
        source: `"reference"` or `"sample"`, which ship; a run folder; a release (a folder or
            `hf://datasets/owner/name[@tag]`); the paper's layout (a folder or a zip); or LoCoMo's JSON file. Every
            function that takes a benchmark takes any of these.
        cutoffs: A table of each user's last session before the shift, which the paper's layout does not record.
    """
    if isinstance(source, Benchmark):
        return source
    table = typed_path(cutoffs) if cutoffs else None
    if source == "sample":
        return replace(open_paper_layout(shipped("outputs/sample"), table, language="English"), _kind="sample")
    place: PathLike
    if source == "reference":
        place, reader = shipped("outputs/reference"), FORMATS["release"].read
    elif isinstance(source, str) and "://" in source:
        place, reader = source, "release.download:open_hub_release"
    else:
        place = path = typed_path(source)
        if not path.exists():
            raise InputError(
                f"{path} does not exist. A benchmark is 'reference', 'sample', a run folder, a release (a folder or "
                "hf://datasets/owner/name@tag), the paper's layout, or LoCoMo's JSON file."
            )
        reader = next((format.read for format in FORMATS.values() if format.recognises and format.recognises(path)), "")
        if not reader:
            return open_paper_layout(path, table)
    if table:
        raise InputError("Only the paper's layout takes --cutoffs: the others record their own shift. Leave it out.")
    benchmark: Benchmark = resolve_name(f"permem_gen.benchmark.formats.{reader}")(place)
    return benchmark


def load_sessions(source: Source, cutoffs: PathLike | None = None) -> Benchmark:
    """Like `load`, for a job that has nothing to do without dialogues."""
    if not (benchmark := load(source, cutoffs=cutoffs)).user_ids:
        raise Unfinished(
            f"{benchmark.name} has no dialogues yet. Run `permem-gen generate` on it again, without --until; "
            "`permem-gen show` prints its plans."
        )
    return benchmark
