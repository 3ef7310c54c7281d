"""The settings of `train`. The defaults suit a 135M model on a CPU."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from permem_gen.benchmark.selection import Selection
from permem_gen.core.config import read_config, resolve_settings
from permem_gen.core.decoding import PathLike
from permem_gen.core.embeddings import DEFAULT_EMBEDDER
from permem_gen.core.settings import Count, Name, Settings
from permem_gen.llm.settings import CallSettings
from permem_gen.training.capacity import Capacity

Steps = Annotated[int, Field(ge=0, le=1_000_000)]
Size = Annotated[int, Field(ge=1, le=16_384)]
Group = Annotated[int, Field(ge=2, le=1024)]
Rate = Annotated[float, Field(gt=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1000)]
Temperature = Annotated[float, Field(gt=0, le=2)]
Limit = Annotated[Count | None, BeforeValidator(lambda given: None if str(given).lower() == "none" else given)]


class IcmlSettings(Settings):
    warm_up_steps: Steps = 60
    warm_up_rate: Rate = 0.1
    rounds: Steps = 60
    learning_rate: Rate = 0.02
    online_rate: Rate = 0.002
    delayed_weight: Weight = 0.5
    miss_weight: Weight = 0.5
    storage_cost: Weight = 0.6


class RmmSettings(Settings):
    steps: Steps = 600
    learning_rate: Rate = 1e-4
    baseline: Annotated[float, Field(ge=-1, le=1)] = -0.8


class LoraSettings(Settings):
    """What the three methods that train a language model share."""

    rank: Size = 8
    batch: Size = 4
    activation_checkpointing: bool = False
    small_prompts: bool = True
    entries_shown: Size = 3
    most_prompt_tokens: Annotated[int, Field(ge=16, le=1_000_000)] = 2048
    most_reply_tokens: Size = 96
    most_entry_chars: Size = 200
    warm_up_steps: Steps = 80
    warm_up_rate: Rate = 1e-3
    reward_steps: Steps = 16
    reward_rate: Rate = 5e-5
    rollouts: Group = 4
    sessions_per_step: Size = 1
    temperature: Temperature = 0.8
    kl_weight: Weight = 0.02
    contribution_weight: Weight = 4.0


class PointingSettings(Settings):
    """For a policy that points at the user's sentences, where by default it writes entries of its own."""

    enabled: bool = False
    layers: Size = 4
    """Only this many, at the top, are trained. What the others make of a prompt is worked out once."""
    batch: Size = 4
    warm_up_steps: Steps = 184
    writer_steps: Steps = 60
    """MemFold's, in the place of `warm_up_steps`."""
    warm_up_rate: Rate = 2e-3
    reward_steps: Steps = 24
    reward_rate: Rate = 1e-4
    rollouts: Group = 8
    keep_weight: Weight = 4.0
    """In the warm-up, how much more it costs to miss a sentence than to keep one in vain."""
    storage_cost: Annotated[float, Field(ge=0, le=1)] = 0.4


class MemFoldSettings(Settings):
    vectors: Size = 16
    heads: Annotated[int, Field(ge=1, le=64)] = 4
    pool: Size = 4
    starts_from_words: bool = False
    questions: Size = 1
    compressor_steps: Steps = 40
    compressor_rate: Rate = 3e-4
    reader_steps: Steps = 40
    distillation_weight: Weight = 0.01


class TrainSettings(CallSettings, Selection):
    folds: Annotated[int, Field(ge=2, le=100)] = 4
    cross_fit: bool | None = None
    budget: Limit = 30
    token_budget: Count | None = None
    steps: Steps | None = None
    """In the place of every stage's own number."""
    embedder: Name = DEFAULT_EMBEDDER
    prompts: Name | None = None
    base: Name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60
    icml: IcmlSettings = IcmlSettings()
    rmm: RmmSettings = RmmSettings()
    lora: LoraSettings = LoraSettings()
    pointing: PointingSettings = PointingSettings()
    memfold: MemFoldSettings = MemFoldSettings()

    @property
    def capacity(self) -> Capacity:
        return Capacity(self.budget, self.token_budget)

    @property
    def by_sentence(self) -> bool:
        """Whether candidates are sentences. A whole turn is cheap in entries, and dear in tokens."""
        return self.token_budget is not None


def train_settings(config: PathLike | None, flags: Mapping[str, Any]) -> TrainSettings:
    return resolve_settings(TrainSettings, {}, read_config(config), flags, config)
