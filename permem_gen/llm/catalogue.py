"""What LiteLLM's table knows of a hosted model. The file is read directly, since importing LiteLLM takes seconds."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

from permem_gen.core.resources import in_litellm
from permem_gen.llm.settings import Price


@dataclass(frozen=True)
class Listing:
    price: Price | None = None
    max_input_tokens: int | None = None
    max_output_tokens: int | None = None
    reasons: bool = False


@cache
def look_up(model: str) -> Listing:
    provider, _, bare = model.partition("/")
    row = _table().get(model)
    if row is None and str(_table().get(bare, {}).get("litellm_provider")).startswith(provider):
        row = _table()[bare]
    if row is None:
        return Listing()
    names = ("input_cost_per_token", "output_cost_per_token", "cache_read_input_token_cost")
    sent, written, cached = (None if (cost := row.get(name)) is None else cost * 1e6 for name in names)
    return Listing(
        price=None if sent is None or written is None else Price(input=sent, output=written, cached_input=cached),
        max_input_tokens=row.get("max_input_tokens"),
        max_output_tokens=row.get("max_output_tokens"),
        reasons=bool(row.get("supports_reasoning")),
    )


@cache
def _table() -> dict[str, dict[str, Any]]:
    return dict(json.loads(in_litellm("model_prices_and_context_window_backup.json").read_bytes()))
