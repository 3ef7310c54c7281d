"""The embedded model: a small language model that runs on the CPU, with no key and no server."""

from permem_gen.llm.local.client import LocalBackend
from permem_gen.llm.local.models import CONTEXT_TOKENS, identity, is_small

__all__ = ["CONTEXT_TOKENS", "LocalBackend", "identity", "is_small"]
