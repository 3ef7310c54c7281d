"""Sentence embeddings on the CPU, from an ONNX model, with no key and no torch."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from permem_gen.core.errors import PermemError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

_WEIGHTS = "onnx/model.onnx"
_MOST_TOKENS = 256
_REMEMBERED_TEXTS = 50_000


@cache
def embedder(name: str) -> "Embedder":
    return Embedder(name)


class Embedder:
    """`name` is a Hub repository or a folder, with `tokenizer.json` and a mean-pooled `onnx/model.onnx`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._known: OrderedDict[str, NDArray[np.float32]] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """A unit vector for each text, from its first 256 tokens. A text is embedded once."""
        import numpy as np

        with self._lock:
            for text in dict.fromkeys(texts):
                if text not in self._known:
                    self._known[text] = self._embed(text)
                self._known.move_to_end(text)
            vectors = np.array([self._known[text] for text in texts], dtype=np.float32)
            while len(self._known) > _REMEMBERED_TEXTS:
                self._known.popitem(last=False)
        return vectors

    def nearest(self, query: str, texts: Sequence[str], count: int) -> list[int]:
        """The indices of the texts most like the query, best first."""
        if not texts:
            return []
        similarity = self(texts) @ self([query])[0]
        return [int(index) for index in (-similarity).argsort(kind="stable")[:count]]

    def _embed(self, text: str) -> "NDArray[np.float32]":
        """One at a time: on a CPU it is no slower, and a vector then never depends on its batch."""
        import numpy as np

        tokenizer, session = self._model
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = session.run(None, {given.name: feed[given.name] for given in session.get_inputs()})[0][0]
        vector: NDArray[np.float32] = states.mean(axis=0)
        return vector / np.linalg.norm(vector)

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        return _load_onnx(self.name)


def _load_onnx(name: str) -> tuple[Any, Any]:
    """A model's tokenizer and its ONNX session."""
    import joblib
    import onnxruntime
    from tokenizers import Tokenizer

    with loading(name, _WEIGHTS):
        tokenizer = Tokenizer.from_file(fetch(name, "tokenizer.json"))
        options = onnxruntime.SessionOptions()
        # Left to itself, the runtime ignores the limits of a container or a pinned process.
        options.intra_op_num_threads = joblib.cpu_count(only_physical_cores=True)
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would hog the CPU
        session = onnxruntime.InferenceSession(fetch(name, _WEIGHTS), options, providers=["CPUExecutionProvider"])
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    return tokenizer, session


@contextmanager
def loading(name: str, weights: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub client, the tokenizer and the runtime each raise their own kinds
        raise PermemError(
            f"Cannot load the model {name}: {str(error).strip().partition(chr(10))[0]} Check the connection, "
            f"and that it is a Hub repository or a folder with tokenizer.json and {weights}."
        ) from None


def fetch(name: str, file: str) -> str:
    if Path(name).is_dir():
        return str(Path(name, file))
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, file)
    return cached if isinstance(cached, str) else hf_hub_download(name, file)
