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
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures
from permem_gen.training.pointing.systems import SentenceMemBuilder, SentenceMemoryR1, SentenceNotes
from permem_gen.training.pointing.training import train_pointing
from permem_gen.training.policy.demonstrations import TaughtSession, taught
from permem_gen.training.policy.rollouts import MemBuilderTask, MemoryR1Task, RewardTask
from permem_gen.training.policy.warm_up import NoTelemetry, PolicyModel
from permem_gen.training.stages import Stage, explaining_a_full_gpu

_MEASURED_REPLIES = 32


def train_membuilder(context: FoldContext) -> None:
    _train(context, MemBuilderTask(context), SentenceMemBuilder)


def train_memory_r1(context: FoldContext) -> None:
    _train(context, MemoryR1Task(context), SentenceMemoryR1)


@explaining_a_full_gpu()
def _train(context: FoldContext, reward_task: RewardTask, if_pointing: type[SentenceNotes]) -> None:
    if context.settings.pointing.enabled:
        train_pointing(context, if_pointing)
        return
    policy = PolicyModel.untrained(context)  # first, so that a wrong name costs no teacher's calls
    scenes, unseen = (
        policy.fitting(taught(context, reward_task.writer, users)) for users in (context.users, context.left_out)
    )
    playable = _playable(policy, reward_task, scenes)
    context.log.measure("untrained", lambda: _measured(policy, reward_task, unseen))
    policy.imitate("warm-up", policy.balanced(scenes))
    context.log.measure("warmed-up", lambda: _measured(policy, reward_task, unseen))
    _reinforce(policy, reward_task, playable)
    context.log.measure("trained", lambda: _measured(policy, reward_task, unseen))
    policy.save()


def _playable(policy: PolicyModel, reward_task: RewardTask, scenes: list[TaughtSession]) -> list[TaughtSession]:
    """Not those where a reply as long as the teacher's would be cut off, and so fail the format gate."""
    context, lora = policy.context, policy.context.settings.lora
    asked = [scene for scene in scenes if reward_task.can_play(scene)]
    lengths = [
        max(len(policy.language.reply_ids(scene.demonstrations[task].reply)) for task in reward_task.tasks)
        for scene in asked
    ]
    playable = [scene for scene, length in zip(asked, lengths, strict=True) if length <= lora.most_reply_tokens]
    if context.steps(lora.reward_steps):
        if not playable:
            raise InputError(
                "No session can be rewarded: each lacks a probing question or earlier entries, or its teacher's reply "
                "is past lora.most_reply_tokens. Raise that, use more sessions, or set lora.reward_steps to 0."
            )
        if too_long := len(asked) - len(playable):
            context.log.note(
                f"{too_long} session(s) are not rewarded, as their replies are past lora.most_reply_tokens."
            )
    return playable


def _reinforce(policy: PolicyModel, reward_task: RewardTask, scenes: list[TaughtSession]) -> None:
    context, lora, model = policy.context, policy.context.settings.lora, policy.language.model
    steps = context.steps(lora.reward_steps)
    stage = Stage(context, "reward", model, policy.language.adapter(), steps, lora.reward_rate, rewarded=True)

    def trainer() -> GRPOTrainer:
        passes = (context.dice("scenes", number).sample(range(len(scenes)), len(scenes)) for number in count())
        order = islice((index for indices in passes for index in indices), stage.steps * lora.sessions_per_step)
        rows = [
            {"prompt": scenes[index].demonstrations[task].prompt(policy.prompts), "scene": index}
            for index, task in product(order, reward_task.tasks)
        ]
        arguments = GRPOConfig(
            **stage.arguments(lora.sessions_per_step * len(reward_task.tasks) * lora.rollouts, lora.batch),
            activation_checkpointing=lora.activation_checkpointing,
            num_generations=lora.rollouts,
            max_completion_length=lora.most_reply_tokens,
            temperature=lora.temperature,
            beta=lora.kl_weight,
            loss_type="grpo",
            shuffle_dataset=False,  # a scene's tasks stay in one batch, since they are rewarded together
        )
        return ContributionTrainer(
            Referee(context, reward_task, scenes), model, arguments, rows, policy.language.tokenizer
        )

    def figures(logs: Figures) -> Figures:
        """GRPO's loss is about 0 whatever happens. A step whose rewarding calls all failed has no reward."""
        rewarded = logs.get("reward") is not None and not math.isnan(logs["reward"])
        return ({"reward": logs["reward"]} if rewarded else {}) | ({"kl": logs["kl"]} if "kl" in logs else {})

    stage.run(trainer, figures)


class Referee:
    """TRL's reward function. Replies come by scene, then task, then rollout; the nth of each task form one rollout."""

    __name__ = "memory"

    def __init__(self, context: FoldContext, reward_task: RewardTask, scenes: list[TaughtSession]) -> None:
        self._context, self._reward_task, self._scenes = context, reward_task, scenes
        self.weights: list[float] = []

    def __call__(self, completions: list[list[dict[str, str]]], scene: list[int], **_: Any) -> list[float | None]:
        tasks, group = self._reward_task.tasks, self._context.settings.lora.rollouts
        rollouts = [
            {task: start + number * group + rollout for number, task in enumerate(tasks)}
            for start in range(0, len(completions), group * len(tasks))
            for rollout in range(group)
        ]
        outcomes = self._context.models.run(
            self._reward_task.play(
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


class ContributionTrainer(NoTelemetry, GRPOTrainer):  # type: ignore[misc]
    """GRPO, with each reply's advantage multiplied by what its kind of memory contributed."""

    def __init__(self, referee: Referee, model: Any, arguments: GRPOConfig, rows: list[Any], tokenizer: Any) -> None:
        super().__init__(model, referee, arguments, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)
        self._referee = referee

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        batch = super()._generate_and_score_completions(inputs)
        batch["advantages"] = batch["advantages"] * torch.tensor(self._referee.weights).to(batch["advantages"])
        return batch


def _measured(policy: PolicyModel, reward_task: RewardTask, unseen: list[TaughtSession]) -> Figures:
    """On the same few scenes each time, decoding greedily and with no schema."""
    context, language = policy.context, policy.language
    playable = [scene for scene in unseen if reward_task.can_play(scene)]
    scenes = context.dice("measured").sample(playable, min(len(playable), _MEASURED_REPLIES // len(reward_task.tasks)))
    if not scenes:
        return {}
    prompts = [
        language.embed(policy.ids(scene.demonstrations[task])) for scene, task in product(scenes, reward_task.tasks)
    ]
    texts = map(language.text, language.sample(prompts, context.settings.lora.most_reply_tokens))
    replies = [{task: next(texts) for task in reward_task.tasks} for _ in scenes]
    outcomes = context.models.run(map(reward_task.play, scenes, replies))
    earned = [reward for outcome in outcomes if outcome for reward in outcome.rewards.values()]
    formed = fmean(rewards.well_formed(reply, task) for own in replies for task, reply in own.items())
    return {"well_formed": formed} | ({"reward": fmean(earned)} if earned else {})
