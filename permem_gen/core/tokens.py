"""Token counts in cl100k_base, the encoding that the paper counts in."""

from functools import cache

import tiktoken

from permem_gen.core.environment import environment
from permem_gen.core.resources import in_litellm


def count_tokens(text: str) -> int:
    return len(_encoding().encode_ordinary(text))


def decode_tokens(tokens: list[int]) -> str:
    return _encoding().decode(tokens)


@cache
def _encoding() -> tiktoken.Encoding:
    # Left to itself, tiktoken would download its vocabulary.
    with environment(TIKTOKEN_CACHE_DIR=str(in_litellm("litellm_core_utils/tokenizers"))):
        return tiktoken.get_encoding("cl100k_base")
