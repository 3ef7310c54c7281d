"""Supervised warm-up on a teacher's operations."""

from dataclasses import dataclass

from datasets import Dataset, disable_progress_bars
from trl import SFTConfig, SFTTrainer

from permem_gen.core.errors import InputError
from permem_gen.core.seeds import seed_of
from permem_gen.llm.prompts import Prompts
from permem_gen.training.context import FoldContext
from permem_gen.training.language import LanguageModel
from permem_gen.training.models import PROMPTS, policy_prompts
from permem_gen.training.policy.demonstrations import Demonstration, TaughtSession
from permem_gen.training.stages import Stage


@dataclass(frozen=True)
class PolicyModel:
    """The model in training, and the prompts that it learns to answer."""

    context: FoldContext
    language: LanguageModel
    prompts: Prompts

    @classmethod
    def untrained(cls, context: FoldContext) -> "PolicyModel":
        settings = context.settings
        prompts = policy_prompts(settings)
        context.log.doing(f"loading {settings.base}")
        return cls(context, LanguageModel.untrained(settings.base, settings.lora.rank, seed_of(settings.seed)), prompts)

    def save(self) -> None:
        """With its prompts, which a later release may word differently."""
        self.language.save(self.context.folder)
        self.prompts.save(self.context.folder / PROMPTS)

    def fitting(self, scenes: list[TaughtSession]) -> list[TaughtSession]:
        """Those whose prompts are not too long."""
        most = self.context.settings.lora.most_prompt_tokens
        kept = [scene for scene in scenes if all(len(self.ids(one)) <= most for one in scene.demonstrations.values())]
        if len(kept) < len(scenes):
            self.context.log.note(
                f"{len(scenes) - len(kept)} session(s) are past lora.most_prompt_tokens, and left out."
            )
        return kept

    def ids(self, demonstration: Demonstration) -> list[int]:
        return self.language.prompt_ids(demonstration.prompt(self.prompts))

    def balanced(self, scenes: list[TaughtSession]) -> list[Demonstration]:
        """Most replies change nothing. At most one example in three does, or the policy would learn only that."""
        demonstrations = [demonstration for scene in scenes for demonstration in scene.demonstrations.values()]
        active, idle = ([one for one in demonstrations if one.changes_nothing is which] for which in (False, True))
        if not active:
            raise InputError(
                "The teacher wrote nothing that can be learned from. Name a stronger --model or none, or raise "
                "lora.most_prompt_tokens."
            )
        optional = {demonstration.task for demonstration in idle}  # a task that always writes is no counterweight
        most_idle = sum(demonstration.task in optional for demonstration in active) // 2
        return active + self.context.dice("idle").sample(idle, min(len(idle), most_idle))

    def imitate(self, name: str, demonstrations: list[Demonstration]) -> None:
        context, lora, model = self.context, self.context.settings.lora, self.language.model
        examples = [demonstration.example(self.prompts) for demonstration in demonstrations]
        stage = Stage(
            context, name, model, self.language.adapter(), context.steps(lora.warm_up_steps), lora.warm_up_rate
        )

        def trainer() -> SFTTrainer:
            disable_progress_bars()
            arguments = SFTConfig(
                **stage.arguments(lora.batch, lora.batch),
                max_length=None,
                activation_checkpointing=lora.activation_checkpointing,
            )
            data = Dataset.from_list(examples)
            return _Imitator(model, arguments, train_dataset=data, processing_class=self.language.tokenizer)

        stage.run(trainer, lambda logs: {"loss": logs["loss"]})


class NoTelemetry:
    """TRL reports each trainer to the Hub if its client was imported before our switches were set."""

    def _send_telemetry(self) -> None:
        pass


class _Imitator(NoTelemetry, SFTTrainer):  # type: ignore[misc]
    pass
