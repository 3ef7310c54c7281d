"""What LiteLLM's table knows of a hosted model. The file is read directly, since importing LiteLLM takes seconds."""

import datetime
import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from permem_gen.core.resources import in_litellm
from permem_gen.llm.prices import Tariff
from permem_gen.llm.settings import ModelSettings, Price

_COSTS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached_input": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_NOTICE_OF_RETIREMENT = datetime.timedelta(days=90)
_USUAL_LEAST_CACHED = 1024


@dataclass(frozen=True)
class Listing:
    price: Tariff | None = None
    max_input_tokens: int | None = None
    max_output_tokens: int | None = None
    reasons: bool = False
    least_cached: int = _USUAL_LEAST_CACHED
    """The shortest start of a prompt, in tokens, that the provider will cache."""
    retires: datetime.date | None = None


def look_up(settings: ModelSettings) -> Listing:
    return _listing(settings.base_model or settings.model, str(settings.params.get("service_tier")))


def retirement_warning(settings: ModelSettings, today: datetime.date) -> str | None:
    retires = look_up(settings).retires
    if not retires or retires > today + _NOTICE_OF_RETIREMENT:
        return None
    when = f"{'was retired' if retires <= today else 'will be retired'} on {retires}"
    return (
        f"{settings.model} {when}, by LiteLLM's table. Name a current model, since a run cannot change models midway."
    )


@cache
def _listing(model: str, service: str) -> Listing:
    provider, _, bare = model.partition("/")
    row = _table().get(model)
    if row is None and str(_table().get(bare, {}).get("litellm_provider")).startswith(provider):
        row = _table()[bare]
    if row is None:
        return Listing()
    retires = row.get("deprecation_date")
    return Listing(
        price=_tariff(row, service),
        max_input_tokens=row.get("max_input_tokens"),
        max_output_tokens=row.get("max_output_tokens"),
        reasons=bool(row.get("supports_reasoning")),
        least_cached=row.get("prompt_cache_min_tokens") or _USUAL_LEAST_CACHED,
        retires=datetime.date.fromisoformat(retires) if retires else None,
    )


def _tariff(row: dict[str, Any], service: str) -> Tariff | None:
    """The table gives tiers as a list, or as endings of its keys. It writes 0 for some prices that it lacks."""
    tiers = {0: _price(row, [f"_{service}", ""])}
    for tier in row.get("tiered_pricing") or []:
        tiers[int(tier.get("range", [0])[0])] = _price(row | tier, [""])
    for found in filter(None, map(_TIER.fullmatch, row)):
        tiers[int(found[2]) * 1000] = _price(row, [f"{found[1]}_{service}", found[1], f"_{service}", ""])
    return Tariff(tiers) if all(price.input and price.output for price in tiers.values()) else None


def _price(row: dict[str, Any], endings: list[str]) -> Price:
    rates = {
        kind: 1e6 * listed[0]
        for kind, key in _COSTS.items()
        if (listed := [row[key + ending] for ending in endings if row.get(key + ending)])
    }
    # Not every provider says how much of a reply was reasoning, so all of it counts at the dearer rate.
    output = max(rates.get("output", 0), 1e6 * (row.get("output_cost_per_reasoning_token") or 0))
    return Price(**{"input": 0, **rates, "output": output})


@cache
def _table() -> dict[str, dict[str, Any]]:
    table = dict(json.loads(in_litellm("model_prices_and_context_window_backup.json").read_bytes()))
    del table["sample_spec"]
    return table
