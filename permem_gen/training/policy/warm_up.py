"""Supervised warm-up on a teacher's operations."""

from dataclasses import dataclass

from datasets import Dataset, disable_progress_bars
from trl import SFTConfig, SFTTrainer

from permem_gen.core.errors import InputError
from permem_gen.core.seeds import seed_of
from permem_gen.llm.prompts import Prompts
from permem_gen.training.course import Course
from permem_gen.training.language import LanguageModel
from permem_gen.training.models import POLICY_PROMPTS, PROMPTS
from permem_gen.training.policy.scenes import Lesson, Scene
from permem_gen.training.stages import Stage


@dataclass(frozen=True)
class Pupil:
    """The model in training, and the prompts that it learns to answer."""

    course: Course
    language: LanguageModel
    prompts: Prompts

    @classmethod
    def untrained(cls, course: Course) -> "Pupil":
        settings = course.settings
        prompts = Prompts(POLICY_PROMPTS, settings.prompts, {}, small=settings.lora.small_prompts)
        course.log.doing(f"loading {settings.base}")
        return cls(course, LanguageModel.untrained(settings.base, settings.lora.rank, seed_of(settings.seed)), prompts)

    def save(self) -> None:
        """With its prompts, which a later release may word differently."""
        self.language.save(self.course.folder)
        self.prompts.save(self.course.folder / PROMPTS)

    def fitting(self, scenes: list[Scene]) -> list[Scene]:
        """Those whose prompts are not too long."""
        most = self.course.settings.lora.most_prompt_tokens
        kept = [scene for scene in scenes if all(len(self.ids(one)) <= most for one in scene.lessons.values())]
        if len(kept) < len(scenes):
            self.course.log.note(
                f"{len(scenes) - len(kept)} session(s) are past lora.most_prompt_tokens, and left out."
            )
        return kept

    def ids(self, lesson: Lesson) -> list[int]:
        return self.language.prompt_ids(lesson.prompt(self.prompts))

    def balanced(self, scenes: list[Scene]) -> list[Lesson]:
        """Most replies change nothing. At most one example in three does, or the policy would learn only that."""
        lessons = [lesson for scene in scenes for lesson in scene.lessons.values()]
        active, idle = ([one for one in lessons if one.changes_nothing is which] for which in (False, True))
        if not active:
            raise InputError(
                "The teacher wrote nothing that can be learned from. Name a stronger --model or none, or raise "
                "lora.most_prompt_tokens."
            )
        optional = {lesson.task for lesson in idle}  # a task that always writes is no counterweight
        most_idle = sum(lesson.task in optional for lesson in active) // 2
        return active + self.course.dice("idle").sample(idle, min(len(idle), most_idle))

    def imitate(self, name: str, lessons: list[Lesson]) -> None:
        course, lora, model = self.course, self.course.settings.lora, self.language.model
        examples = [lesson.example(self.prompts) for lesson in lessons]
        stage = Stage(course, name, model, self.language.adapter(), course.steps(lora.warm_up_steps), lora.warm_up_rate)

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


class Private:
    """TRL reports each trainer to the Hub if its client was imported before our switches were set."""

    def _send_telemetry(self) -> None:
        pass


class _Imitator(Private, SFTTrainer):  # type: ignore[misc]
    pass
