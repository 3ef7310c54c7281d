"""The settings of `gate`, `evaluate` and `calibrate`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from permem_gen.benchmark.schema import Variant
from permem_gen.benchmark.selection import Selection
from permem_gen.core.config import read_config, resolve_settings
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.embeddings import DEFAULT_EMBEDDER
from permem_gen.core.settings import Count, Name, OneOrMore
from permem_gen.llm.local import is_small
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings
from permem_gen.scoring.plugins.naming import Choice, Chosen

RetentionProtocol = Literal["exact", "reference"]
Control = Literal["full_history", "bm25"]
DEFAULT_BUDGET = 200

_EntryBudget = Annotated[Count | None, BeforeValidator(lambda given: None if str(given).lower() == "none" else given)]


class ScoreSettings(CallSettings, Selection):
    gate: Annotated[OneOrMore[Chosen], Field(min_length=1)] = [Choice(use="universal"), Choice(use="oracle")]
    memory: Annotated[OneOrMore[Chosen], Field(min_length=1)] = [Choice(use="raw")]
    budget: Annotated[OneOrMore[_EntryBudget], Field(min_length=1)] = [DEFAULT_BUDGET]
    token_budget: OneOrMore[Count] = []
    eviction: Chosen = Choice(use="oldest")
    judge: Chosen = Choice(use="local")
    protocol: RetentionProtocol = "exact"
    granularity: Literal["session", "turn"] = "session"
    probe: bool = False
    retrieve: Count = 10
    probe_controls: OneOrMore[Control] = list(get_args(Control))
    plugin_timeout: Annotated[float, Field(gt=0)] = 1800
    fresh: bool = False
    variant: Variant = "dynamic"
    embedder: Name = DEFAULT_EMBEDDER
    prompts: Name | None = None
    small_prompts: bool | None = None
    """Whether the prompted gates and memory systems take their small form. If it is not set, they do on the three
    SmolLM2 models, unless `prompts` replaces their full prompts."""
    compare_with_paper: Literal["qwen3-14b", "gpt-5-mini"] | None = None

    def in_small_form(self, role: Literal["gate", "memory"]) -> bool:
        if self.small_prompts is not None:
            return self.small_prompts
        if self.prompts and (own := typed_path(self.prompts)).joinpath(role).is_dir() and not (own / "small").is_dir():
            return False
        return is_small(self.models_for(role)[0].model)


def score_settings(config: PathLike | None, flags: Mapping[str, Any]) -> ScoreSettings:
    return resolve_settings(ScoreSettings, {}, read_config(config), flags, config)


def scoring_prompts(settings: ScoreSettings) -> Prompts:
    small = ["small"] if settings.in_small_form("gate") or settings.in_small_form("memory") else []
    return Prompts(["gate", "memory", "judge", "probe", "learn", *small], settings.prompts, {})
