"""Opens a benchmark, whatever its format."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats import FORMATS, KNOWN
from permem_gen.benchmark.formats.json_file import read_json_file
from permem_gen.benchmark.formats.paper.reader import open_paper_layout
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError, Unfinished
from permem_gen.core.resources import shipped

Source = PathLike | Benchmark


def load(source: Source, *, cutoffs: PathLike | None = None) -> Benchmark:
    """Open a benchmark.

    Args:
        source: `"reference"` or `"sample"`, which ship; a run folder; a release (a folder or
            `hf://datasets/owner/name[@tag]`); the paper's layout (a folder or a zip); a ChatGPT export; or a file
            of OpenAI-style messages, LoCoMo, LongMemEval or HaluMem. Every function
            that takes a benchmark takes any of these.
        cutoffs: A table of each user's last session before the shift, which the paper's layout does not record.
    """
    if isinstance(source, Benchmark):
        return source
    table = typed_path(cutoffs) if cutoffs else None
    if source == "sample":
        return replace(open_paper_layout(shipped("outputs/sample"), table, language="English"), _kind="sample")
    place: object
    if source == "reference":
        place, reader = shipped("outputs/reference"), FORMATS["release"].read
    elif isinstance(source, str) and "://" in source:
        place, reader = source, "release.download:open_hub_release"
    elif found := _recognised(typed_path(source)):
        place, reader = found
    else:
        return open_paper_layout(typed_path(source), table)
    if table:
        raise InputError("Only the paper's layout takes --cutoffs: the others record their own shift. Leave it out.")
    benchmark: Benchmark = resolve_name(f"permem_gen.benchmark.formats.{reader}")(place)
    return benchmark


def _recognised(path: Path) -> tuple[object, str] | None:
    """What to hand to which reader."""
    if not path.exists():
        raise InputError(f"{path} does not exist. {KNOWN}")
    for format in FORMATS.values():
        if format.recognises and format.recognises(path):
            return path, format.read
    if not (file := read_json_file(path)):
        return None
    for format in FORMATS.values():
        if file.keys() & set(format.keys):
            return file, format.read
    raise InputError(f"{path} is in no known format. {KNOWN}")


def load_sessions(source: Source, cutoffs: PathLike | None = None) -> Benchmark:
    """Like `load`, for a job that has nothing to do without dialogues."""
    if not (benchmark := load(source, cutoffs=cutoffs)).user_ids:
        raise Unfinished(
            f"{benchmark.name} has no dialogues yet. Run `permem-gen generate` on it again, without --until; "
            "`permem-gen show` prints its plans."
        )
    return benchmark
