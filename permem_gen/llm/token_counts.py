"""Reads a reply's `usage`. Providers count in different ways, so it takes the most that the figures can mean."""

from typing import Any

from permem_gen.llm.backend import Tokens


def read_tokens(usage: Any) -> Tokens | None:
    """None unless both the prompt and the reply were counted. Clients put 0 where a server gave nothing."""
    sent, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    if not (sent and written):
        return None
    details = usage.get("prompt_tokens_details")
    read = _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")
    stored = _count(details, "cache_write_tokens", "cache_creation_tokens")
    if read + stored > sent:
        sent += read + stored
    # Under Anthropic's own names they stand outside `prompt_tokens`, unless the details repeat them.
    read_outside = 0 if read else _count(usage, "cache_read_input_tokens")
    stored_outside = 0 if stored else _count(usage, "cache_creation_input_tokens")

    total = _count(usage, "total_tokens")
    details = usage.get("completion_tokens_details")
    reasoning = _count(details, "reasoning_tokens") or _count(usage, "reasoning_tokens")
    if reasoning >= written or not total:
        written += reasoning
    return Tokens(
        input=sent + read_outside + stored_outside,
        output=max(written, total - sent),
        cached=read + read_outside,
        cache_written=stored + stored_outside,
    )


def _count(figures: Any, *names: str) -> int:
    values = [figures.get(name) for name in names] if isinstance(figures, dict) else []
    return max([0, *(int(value) for value in values if isinstance(value, int | float) and value < 1e9)])
