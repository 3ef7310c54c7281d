"""OpenAI clients for an instance's endpoint."""

import importlib.util
from typing import Any

from permem_gen.core.errors import missing_extra
from permem_gen.scoring.protocol import Tools


def require(module: str, extra: str) -> None:
    if not importlib.util.find_spec(module):
        raise missing_extra(extra, f"The memory system '{extra}'")


def openai_client(tools: Tools, *, is_async: bool) -> Any:
    """It ignores the environment's proxy, which has no business with loopback."""
    import openai

    connection: dict[str, Any] = {
        "base_url": tools.base_url,
        "api_key": tools.api_key,
    }
    connection |= {"max_retries": 0, "timeout": None}  # the gateway retries, and a batch may take a day
    if is_async:
        return openai.AsyncOpenAI(**connection, http_client=openai.DefaultAsyncHttpxClient(trust_env=False))
    return openai.OpenAI(**connection, http_client=openai.DefaultHttpxClient(trust_env=False))
