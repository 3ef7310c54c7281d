"""The settings of `gate`, `evaluate` and `calibrate`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from permem_gen.benchmark.schema import Variant
from permem_gen.benchmark.selection import Selection
from permem_gen.core.config import read_config, resolve_settings
from permem_gen.core.decoding import PathLike
from permem_gen.core.embeddings import DEFAULT_EMBEDDER
from permem_gen.core.settings import Count, Name, OneOrMore
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings

RetentionProtocol = Literal["exact", "reference"]


class ScoreSettings(CallSettings, Selection):
    gate: Annotated[OneOrMore[Name | type], Field(min_length=1)] = ["universal", "oracle"]
    memory: Annotated[OneOrMore[Name | type], Field(min_length=1)] = ["raw"]
    budget: Annotated[OneOrMore[Count], Field(min_length=1)] = [200]
    token_budget: OneOrMore[Count] = []
    eviction: Name | type = "oldest"
    judge: Name | type = "local"
    protocol: RetentionProtocol = "exact"
    granularity: Literal["session", "turn"] = "session"
    probe: bool = False
    variant: Variant = "dynamic"
    embedder: Name = DEFAULT_EMBEDDER
    prompts: Name | None = None
    compare_with_paper: Literal["qwen3-14b", "gpt-5-mini"] | None = None


def score_settings(config: PathLike | None, flags: Mapping[str, Any]) -> ScoreSettings:
    return resolve_settings(ScoreSettings, {}, read_config(config), flags, config)


def scoring_prompts(settings: ScoreSettings) -> Prompts:
    return Prompts(("gate", "memory", "judge", "probe", "learn"), settings.prompts, {})
