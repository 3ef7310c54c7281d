"""The settings of `gate`, `evaluate` and `calibrate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from permem_gen.benchmark.schema import Variant
from permem_gen.core.config import read_config, resolve_settings
from permem_gen.core.embeddings import DEFAULT_EMBEDDER
from permem_gen.core.settings import Count, Name
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings

Protocol = Literal["exact", "reference"]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


_ONE_OR_MORE = BeforeValidator(_listed)
_EACH_ONCE = AfterValidator(lambda values: list(dict.fromkeys(values)))


class ScoreSettings(CallSettings):
    gate: Annotated[list[Name | type], _ONE_OR_MORE, _EACH_ONCE, Field(min_length=1)] = ["universal", "oracle"]
    memory: Annotated[list[Name | type], _ONE_OR_MORE, _EACH_ONCE, Field(min_length=1)] = ["raw"]
    budget: Annotated[list[Count], _ONE_OR_MORE, _EACH_ONCE, Field(min_length=1)] = [200]
    token_budget: Annotated[list[Count], _ONE_OR_MORE, _EACH_ONCE] = []
    eviction: Name | type = "oldest"
    judge: Name = "local"
    protocol: Protocol = "exact"
    granularity: Literal["session", "turn"] = "session"
    probe: bool = False
    variant: Variant = "dynamic"
    cutoffs: Name | None = None
    users: Count | None = None
    sessions: Count | None = None
    embedder: Name = DEFAULT_EMBEDDER
    prompts: Name | None = None
    compare_with_paper: Literal["qwen3-14b", "gpt-5-mini"] | None = None


def score_settings(config: Path | None, flags: Mapping[str, Any]) -> ScoreSettings:
    return resolve_settings(ScoreSettings, {}, read_config(config), flags, config)


def scoring_prompts(settings: ScoreSettings) -> Prompts:
    return Prompts(("gate", "memory", "judge", "probe", "learn"), settings.prompts, {})


def names_a_judge(settings: ScoreSettings) -> bool:
    """Whether the user chose a model, and did not just leave the default."""
    return any("model" in own.model_fields_set for own in [settings, *settings.roles.judges])
