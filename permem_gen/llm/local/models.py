"""What a `local/...` name stands for."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from permem_gen.core.errors import InputError, suggestion
from permem_gen.llm.settings import EMBEDDED_MODEL

CONTEXT_TOKENS = 8192
"""OpenVINO's GGUF tokenizer silently cuts longer prompts."""

_REPOSITORIES = {
    "smollm2-1.7b": "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "smollm2-360m": "HuggingFaceTB/SmolLM2-360M-Instruct",
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
_MEGABYTE = 1 << 20


@dataclass(frozen=True)
class HubModel:
    label: str
    repository: str


@dataclass(frozen=True)
class FileModel:
    label: str
    path: Path


Model = HubModel | FileModel


def identity(name: str) -> str:
    """A name for journals and manifests: the same for every spelling, and wherever the file lies."""
    return f"local/{resolve(name).label}"


def is_small(name: str) -> bool:
    """Whether it is one of the built-in models. A file may hold a model of any size."""
    return name.startswith("local/") and not name.lower().endswith(".gguf")


def resolve(name: str) -> Model:
    typed = name.partition("/")[2]
    if typed.lower().endswith(".gguf"):
        path = Path(typed).expanduser().absolute()
        return FileModel(f"{path.name}@{_fingerprint(path)}", path)
    alias = typed.lower().removeprefix("huggingfacetb/").removesuffix("-instruct")
    if alias not in _REPOSITORIES:
        hint = suggestion(f"local/{alias}", (f"local/{known}" for known in _REPOSITORIES))
        raise InputError(f"There is no embedded model '{name}'. {hint} For a file of your own, use local/<path>.gguf.")
    return HubModel(alias, _REPOSITORIES[alias])


def _fingerprint(path: Path) -> str:
    """Tells files apart without reading gigabytes."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            head = file.read(_MEGABYTE)
            file.seek(max(0, size - _MEGABYTE))
            tail = file.read()
    except OSError as error:
        raise InputError(
            f"Cannot read the model file {path}: {error.strerror}. Write an absolute path as local//dir/x.gguf."
        ) from error
    if not head.startswith(b"GGUF"):
        raise InputError(f"{path} is not a GGUF file. Download it again, or use {EMBEDDED_MODEL}.")
    return hashlib.sha256(str(size).encode() + head + tail).hexdigest()[:12]
