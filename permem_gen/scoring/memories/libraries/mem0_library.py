"""Opens the mem0ai library with nothing on disk, and no connection but the client that it is given."""

import importlib
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from permem_gen.core.environment import environment
from permem_gen.core.errors import InputError, missing_extra
from permem_gen.llm.backend import Message

_PROVIDER = "permem_gen"


@dataclass(frozen=True)
class _Model:
    answer: Callable[[list[Message]], str]

    def generate_response(self, messages: list[Message], **_: Any) -> str:
        return self.answer(messages)


@dataclass(frozen=True)
class _Vectors:
    embed_all: Callable[[list[str]], list[list[float]]]

    def embed(self, text: str, _action: str) -> list[float]:
        return self.embed_batch([text], _action)[0]

    def embed_batch(self, texts: list[str], _action: str) -> list[list[float]]:
        return self.embed_all(texts)


def provided(config: Any) -> Any:
    """mem0 builds a provider from an import path and settings. Ours come ready-made, as the setting `model`."""
    return config.model


@cache
def load_library() -> None:
    # On import it makes a folder for its telemetry id, by default in the home folder.
    with tempfile.TemporaryDirectory() as folder, environment(MEM0_DIR=folder, MEM0_TELEMETRY="False"):
        try:
            telemetry = importlib.import_module("mem0.memory.telemetry")
        except ImportError:
            raise missing_extra("mem0", "The memory system 'mem0'") from None
    if telemetry.MEM0_TELEMETRY:
        raise InputError("mem0 was imported with its telemetry on. Import permem_gen first, or set MEM0_TELEMETRY=0.")

    from mem0.utils import factory, spacy_models

    factory.LlmFactory.register_provider(_PROVIDER, f"{__name__}.provided")
    factory.EmbedderFactory.provider_to_class[_PROVIDER] = f"{__name__}.provided"
    # Where spaCy happens to be installed, it would download a model and change the scores.
    spacy_models._load_failed_full = spacy_models._load_failed_lemma = True
    logging.getLogger("mem0").addHandler(logging.NullHandler())


def open_memory(answer: Callable[[list[Message]], str], embed: Callable[[list[str]], list[list[float]]]) -> Any:
    """An empty `mem0.Memory`."""
    load_library()
    from mem0 import Memory
    from mem0.configs.base import MemoryConfig

    store = {"path": ":memory:", "embedding_model_dims": len(embed(["any text"])[0])}
    config = MemoryConfig(vector_store={"provider": "qdrant", "config": store}, history_db_path=":memory:")
    # Set afterwards, since validation knows only the library's own providers.
    config.llm.provider = config.embedder.provider = _PROVIDER
    config.llm.config, config.embedder.config = {"model": _Model(answer)}, {"model": _Vectors(embed)}
    memory = Memory(config)
    memory.vector_store._bm25_encoder = False  # as with spaCy, where fastembed is installed
    return memory
