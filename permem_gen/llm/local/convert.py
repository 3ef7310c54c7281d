"""Turns a SmolLM2 checkpoint from the Hub into an 8-bit GGUF file, without torch."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from ml_dtypes import bfloat16  # importing it is also what lets numpy hold the weights
from numpy.typing import NDArray
from safetensors import safe_open

_GROUP = 32
_Q8_0 = np.dtype([("scale", np.float16), ("steps", np.int8, _GROUP)])
_GROUPS_IN_CPU_CACHE = 2048


def convert(checkpoint: Path, target: Path, track: Callable[[Sequence[str]], Iterable[str]]) -> None:
    """`track` wraps the list of tensor names, to show progress."""
    config = _read_json(checkpoint / "config.json")
    tensors: Any = safe_open(checkpoint / "model.safetensors", "numpy")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    writer = gguf.GGUFWriter(target, "llama")
    _describe_model(writer, config)
    _describe_tokenizer(writer, checkpoint, config)
    for name in track(sorted(tensors.keys())):
        module = name.removesuffix(".weight")
        weights = tensors.get_tensor(name)
        if heads := rotary_heads.get(module.rpartition(".")[2]):
            weights = _interleave_halves(weights, heads)
        if weights.ndim == 1:  # norms are tiny, and suffer from rounding
            writer.add_tensor(f"{names[module]}.weight", weights.astype(np.float32))
        else:
            writer.add_tensor(f"{names[module]}.weight", _quantize(weights), raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def _quantize(bfloat16: NDArray[bfloat16]) -> NDArray[np.uint8]:
    """Each group of weights becomes a scale and signed bytes. `gguf.quantize` takes several times as long."""
    groups = bfloat16.reshape(-1, _GROUP)
    packed = np.empty(len(groups), _Q8_0)
    for first in range(0, len(groups), _GROUPS_IN_CPU_CACHE):
        part = slice(first, first + _GROUPS_IN_CPU_CACHE)
        weights = groups[part].astype(np.float32)
        scales = np.abs(weights.T, order="C").max(axis=0) / 127  # numpy is slow to reduce short rows
        packed["scale"][part] = scales
        packed["steps"][part] = np.rint(weights / np.where(scales, scales, 1)[:, None])
    return packed.view(np.uint8).reshape(len(bfloat16), -1)


def _interleave_halves(weights: NDArray[bfloat16], heads: int) -> NDArray[bfloat16]:
    """The checkpoint rotates row i of a head with row i + half; GGUF rotates neighbouring rows."""
    rows_by_half = np.arange(len(weights)).reshape(heads, 2, -1)
    return weights[rows_by_half.transpose(0, 2, 1).ravel()]


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(checkpoint / "tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    merges = tokenizer["model"]["merges"]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(checkpoint / "tokenizer_config.json")["chat_template"])
