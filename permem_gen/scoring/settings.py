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
    """The gates to score, each by its name, as `file.py:Class`, or as a table with `use`, `name` and `parameters`."""
    memory: Annotated[OneOrMore[Chosen], Field(min_length=1)] = [Choice(use="raw")]
    """The memory systems to score, named in the same way. Each is run behind every gate."""
    budget: Annotated[OneOrMore[_EntryBudget], Field(min_length=1)] = [DEFAULT_BUDGET]
    """The most entries that a system may hold, or `"none"`. A list gives a score for each."""
    token_budget: OneOrMore[Count] = []
    """The most tokens that a system may hold. A list gives a curve."""
    eviction: Chosen = Choice(use="oldest")
    """The policy that decides which entries go when a budget is passed."""
    judge: Chosen = Choice(use="local")
    """What decides whether an entry keeps a fact."""
    protocol: RetentionProtocol = "exact"
    """`exact` checks every fact after every session, and `reference` follows the paper's scripts."""
    granularity: Literal["session", "turn"] = "session"
    """Whether each write is a whole `session`, or one `turn` with its reply."""
    probe: bool = False
    """Whether a model also answers the probing questions from what is held."""
    retrieve: Count = 10
    """How many entries that model is shown."""
    probe_controls: OneOrMore[Control] = list(get_args(Control))
    """Which of the controls `full_history` and `bm25` it also answers under."""
    plugin_timeout: Annotated[float, Field(gt=0)] = 1800
    """The seconds that one call of a plugin may take."""
    fresh: bool = False
    """Run again what has finished. Model replies still come from the journal."""
    variant: Variant = "dynamic"
    """`static` scores only the sessions before the shift, and `dynamic` scores them all."""
    embedder: Name = DEFAULT_EMBEDDER
    """A mean-pooled ONNX model, on the Hub or in a folder."""
    prompts: Name | None = None
    """A folder of prompt files that replace the built-in ones."""
    small_prompts: bool | None = None
    """Whether the prompted gates and memory systems take their small form. If it is not set, they do on the three
    SmolLM2 models, unless `prompts` replaces their full prompts."""
    compare_with_paper: Literal["qwen3-14b", "gpt-5-mini"] | None = None
    """Print the paper's scores of gates with this model beside yours."""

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
