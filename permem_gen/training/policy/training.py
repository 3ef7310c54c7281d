"""Warm-up, then group-relative policy optimisation: ADRPO for MemBuilder, and plain GRPO for Memory-R1."""

import math
from itertools import count, islice, product
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

from permem_gen.core.errors import InputError
from permem_gen.training import rewards
from permem_gen.training.course import Course
from permem_gen.training.folder import Figures
from permem_gen.training.policy.rollouts import Game, MemBuilderGame, MemoryR1Game
from permem_gen.training.policy.scenes import Scene, taught
from permem_gen.training.policy.warm_up import Private, Pupil
from permem_gen.training.stages import Stage, explaining_a_full_gpu

_MEASURED_REPLIES = 32


def train_membuilder(course: Course) -> None:
    _train(course, MemBuilderGame(course))


def train_memory_r1(course: Course) -> None:
    _train(course, MemoryR1Game(course))


@explaining_a_full_gpu()
def _train(course: Course, game: Game) -> None:
    pupil = Pupil.untrained(course)  # first, so that a wrong name costs no teacher's calls
    scenes, unseen = (pupil.fitting(taught(course, game.room, users)) for users in (course.users, course.left_out))
    playable = _playable(pupil, game, scenes)
    course.log.measure("untrained", lambda: _measured(pupil, game, unseen))
    pupil.imitate("warm-up", pupil.balanced(scenes))
    course.log.measure("warmed-up", lambda: _measured(pupil, game, unseen))
    _reinforce(pupil, game, playable)
    course.log.measure("trained", lambda: _measured(pupil, game, unseen))
    pupil.save()


def _playable(pupil: Pupil, game: Game, scenes: list[Scene]) -> list[Scene]:
    """Not those where a reply as long as the teacher's would be cut off, and so fail the format gate."""
    course, lora = pupil.course, pupil.course.settings.lora
    asked = [scene for scene in scenes if game.can_play(scene)]
    lengths = [max(len(pupil.language.reply_ids(scene.lessons[task].reply)) for task in game.tasks) for scene in asked]
    playable = [scene for scene, length in zip(asked, lengths, strict=True) if length <= lora.most_reply_tokens]
    if course.steps(lora.reward_steps):
        if not playable:
            raise InputError(
                "No session can be rewarded: each lacks a probing question or earlier entries, or its teacher's reply "
                "is past lora.most_reply_tokens. Raise that, use more sessions, or set lora.reward_steps to 0."
            )
        if too_long := len(asked) - len(playable):
            course.log.note(
                f"{too_long} session(s) are not rewarded, as their replies are past lora.most_reply_tokens."
            )
    return playable


def _reinforce(pupil: Pupil, game: Game, scenes: list[Scene]) -> None:
    course, lora, model = pupil.course, pupil.course.settings.lora, pupil.language.model
    steps = course.steps(lora.reward_steps)
    stage = Stage(course, "reward", model, pupil.language.adapter(), steps, lora.reward_rate, rewarded=True)

    def trainer() -> GRPOTrainer:
        passes = (course.dice("scenes", number).sample(range(len(scenes)), len(scenes)) for number in count())
        order = islice((index for indices in passes for index in indices), stage.steps * lora.sessions_per_step)
        rows = [
            {"prompt": scenes[index].lessons[task].prompt(pupil.prompts), "scene": index}
            for index, task in product(order, game.tasks)
        ]
        arguments = GRPOConfig(
            **stage.arguments(lora.sessions_per_step * len(game.tasks) * lora.rollouts, lora.batch),
            activation_checkpointing=lora.activation_checkpointing,
            num_generations=lora.rollouts,
            max_completion_length=lora.most_reply_tokens,
            temperature=lora.temperature,
            beta=lora.kl_weight,
            loss_type="grpo",
            shuffle_dataset=False,  # a scene's tasks stay in one batch, since they are rewarded together
        )
        return ContributionTrainer(Referee(course, game, scenes), model, arguments, rows, pupil.language.tokenizer)

    def figures(logs: Figures) -> Figures:
        """GRPO's loss is about 0 whatever happens. A step whose rewarding calls all failed has no reward."""
        rewarded = logs.get("reward") is not None and not math.isnan(logs["reward"])
        return ({"reward": logs["reward"]} if rewarded else {}) | ({"kl": logs["kl"]} if "kl" in logs else {})

    stage.run(trainer, figures)


class Referee:
    """TRL's reward function. Replies come by scene, then task, then rollout; the nth of each task form one rollout."""

    __name__ = "memory"

    def __init__(self, course: Course, game: Game, scenes: list[Scene]) -> None:
        self._course, self._game, self._scenes = course, game, scenes
        self.weights: list[float] = []

    def __call__(self, completions: list[list[dict[str, str]]], scene: list[int], **_: Any) -> list[float | None]:
        tasks, group = self._game.tasks, self._course.settings.lora.rollouts
        rollouts = [
            {task: start + number * group + rollout for number, task in enumerate(tasks)}
            for start in range(0, len(completions), group * len(tasks))
            for rollout in range(group)
        ]
        outcomes = self._course.tutor.run(
            self._game.play(
                self._scenes[scene[rows[tasks[0]]]], {t: completions[r][0]["content"] for t, r in rows.items()}
            )
            for rows in rollouts
        )
        earned: list[float | None] = [None] * len(completions)
        self.weights = [1.0] * len(completions)
        for rows, outcome in zip(rollouts, outcomes, strict=True):
            for task, row in rows.items():
                if outcome:
                    earned[row], self.weights[row] = outcome.rewards[task], outcome.weights[task]
        return earned


class ContributionTrainer(Private, GRPOTrainer):  # type: ignore[misc]
    """GRPO, with each reply's advantage multiplied by what its kind of memory contributed."""

    def __init__(self, referee: Referee, model: Any, arguments: GRPOConfig, rows: list[Any], tokenizer: Any) -> None:
        super().__init__(model, referee, arguments, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)
        self._referee = referee

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        batch = super()._generate_and_score_completions(inputs)
        batch["advantages"] = batch["advantages"] * torch.tensor(self._referee.weights).to(batch["advantages"])
        return batch


def _measured(pupil: Pupil, game: Game, unseen: list[Scene]) -> Figures:
    """On the same few scenes each time, decoding greedily and with no schema."""
    course, language = pupil.course, pupil.language
    playable = [scene for scene in unseen if game.can_play(scene)]
    scenes = course.dice("measured").sample(playable, min(len(playable), _MEASURED_REPLIES // len(game.tasks)))
    if not scenes:
        return {}
    prompts = [language.embed(pupil.ids(scene.lessons[task])) for scene, task in product(scenes, game.tasks)]
    texts = map(language.text, language.sample(prompts, course.settings.lora.most_reply_tokens))
    replies = [{task: next(texts) for task in game.tasks} for _ in scenes]
    outcomes = course.tutor.run(map(game.play, scenes, replies))
    earned = [reward for outcome in outcomes if outcome for reward in outcome.rewards.values()]
    formed = fmean(rewards.well_formed(reply, task) for own in replies for task, reply in own.items())
    return {"well_formed": formed} | ({"reward": fmean(earned)} if earned else {})
