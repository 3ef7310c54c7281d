"""Gets a model into the cache, in OpenVINO's own format, which loads several times faster than GGUF."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import Progress

from permem_gen.core.errors import InputError, PermemError
from permem_gen.llm.local.facts import Facts
from permem_gen.llm.local.models import FileModel, HubModel, Model
from permem_gen.llm.local.wire import cause

_CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_SPARE_BYTES = 100_000_000

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def cache_folder() -> Path:
    if chosen := os.environ.get("PERMEM_GEN_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "permem-gen"


def prepare(model: Model) -> Path:
    """The folder that holds the model, ready to load. It appears whole or not at all."""
    folder = cache_folder() / "models" / model.label
    try:
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with _lock(folder):
                if not folder.exists():
                    _build(model, folder)
    except OSError as error:
        raise PermemError(
            f"Cannot write the model to {folder.parent}: {error.strerror or error}. "
            "Free some space, or set PERMEM_GEN_CACHE to another folder."
        ) from error
    return folder


def download(model: HubModel) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not _console.is_terminal:
        disable_progress_bars()
    try:
        paths = [hf_hub_download(model.repository, name) for name in _CHECKPOINT_FILES]
    except Exception as error:  # the client lets errors of the network, the Hub and the disk through alike
        raise PermemError(
            f"Cannot download {model.repository} from the Hugging Face Hub: {cause(error)} "
            "Check the connection and the free disk space, or use a file of your own: local/<path>.gguf."
        ) from error
    return Path(paths[0]).parent


def _lock(folder: Path) -> FileLock:
    lock = FileLock(f"{folder}.lock")
    try:
        with lock.acquire(blocking=False):
            pass
    except Timeout:
        _console.print(f"Waiting for another process to prepare {folder.name}")
    return lock


def _build(model: Model, folder: Path) -> None:
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # left by a run that was killed
    partial.mkdir()
    gguf_file = partial / "model.gguf"
    try:
        facts = _link(model, gguf_file) if isinstance(model, FileModel) else _fetch(model, gguf_file)
        _console.print(f"Preparing {model.label} for this machine (first use only)")
        _require_space(partial, gguf_file.stat().st_size)
        _save_for_openvino(gguf_file, model)
        facts.save(partial)
        gguf_file.unlink()
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _fetch(model: HubModel, gguf_file: Path) -> Facts:
    from permem_gen.llm.local.convert import convert

    _console.print(f"Fetching {model.repository} (first use only)")
    checkpoint = download(model)
    _require_space(gguf_file.parent, (checkpoint / "model.safetensors").stat().st_size)
    convert(checkpoint, gguf_file, _with_progress)
    return Facts.of_gguf(gguf_file)


def _link(model: FileModel, gguf_file: Path) -> Facts:
    """OpenVINO saves beside the file it is given, which must not be the user's folder."""
    facts = Facts.of_gguf(model.path)
    try:
        gguf_file.symlink_to(model.path)
    except OSError:  # Windows allows links only in developer mode
        shutil.copyfile(model.path, gguf_file)
    return facts


def _with_progress(names: Sequence[str]) -> Iterator[str]:
    if not _console.is_terminal:
        _console.print("Converting to 8 bits")
        yield from names
        return
    with Progress(console=_console) as progress:
        _console.show_cursor()  # a killed worker could not bring it back
        yield from progress.track(names, description="Converting to 8 bits")


def _require_space(folder: Path, size: int) -> None:
    """Checked beforehand, because OpenVINO does not say that a full disk is why it failed."""
    needed = size * 1.1 + _SPARE_BYTES
    if shutil.disk_usage(folder).free < needed:
        raise OSError(f"it needs {needed / 1e9:.1f} GB of free space")


def _save_for_openvino(gguf_file: Path, model: Model) -> None:
    import openvino_genai as genai

    try:
        tokenizer = genai.Tokenizer(gguf_file, enable_save_ov_model=True)
        genai.ContinuousBatchingPipeline(
            gguf_file, tokenizer, genai.SchedulerConfig(), "CPU", enable_save_ov_model=True
        )
    except (RuntimeError, LookupError, ValueError) as error:
        if isinstance(model, HubModel):
            raise
        raise InputError(
            f"OpenVINO cannot load {model.path}: {cause(error)} Try a Q8_0 or Q4_K_M file of the same model."
        ) from error
