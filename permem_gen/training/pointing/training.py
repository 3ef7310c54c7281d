"""Warm-up on the reference memories' sentences, and then GRPO on what a session's choices leave in memory."""

import random
from collections.abc import Callable
from functools import cache, partial
from itertools import chain, groupby
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from permem_gen.core.errors import InputError
from permem_gen.core.seeds import seed_of
from permem_gen.llm.prompts import Prompts
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures
from permem_gen.training.language import LanguageModel
from permem_gen.training.models import PROMPTS
from permem_gen.training.pointing.pointer import Pointer, Question
from permem_gen.training.pointing.scenes import Choices, Chooser, Player, PointedSession
from permem_gen.training.pointing.systems import MANAGE, POINT, YES, SentenceNotes
from permem_gen.training.stages import Stage

LogProbs = Callable[[Question], dict[str, Tensor]]

_REMEMBERED_PROMPTS = 2048  # about 1 GB with SmolLM2-135M
_REFERENCE = "reference"


def train_pointing(context: FoldContext, system: type[SentenceNotes]) -> None:
    policy = PointingPolicy(context, system)
    scenes, unseen = policy.player.taught(context.users), policy.player.taught(context.left_out)
    context.log.measure("untrained", lambda: policy.measured(unseen))
    policy.imitate("warm-up", scenes, context.settings.pointing.warm_up_steps)
    context.log.measure("warmed-up", lambda: policy.measured(unseen))
    policy.reinforce(scenes)
    context.log.measure("trained", lambda: policy.measured(unseen))
    policy.save()


class PointingPolicy:
    def __init__(self, context: FoldContext, system: type[SentenceNotes]) -> None:
        settings = context.settings
        self._context, self._settings = context, settings.pointing
        context.log.doing(f"loading {settings.base}")
        layers = settings.pointing.layers
        self.language = LanguageModel.untrained(settings.base, settings.lora.rank, seed_of(settings.seed), layers)
        self.prompts = Prompts(("reader",), settings.prompts, {})
        _require_a_line_for_each_choice(self.prompts)
        self._pointer = Pointer(self.language, layers, _REMEMBERED_PROMPTS)
        self.player = Player(context, system, self._question)

    def save(self) -> None:
        self.language.save(self._context.folder)
        self.prompts.save(self._context.folder / PROMPTS)

    def imitate(self, name: str, scenes: list[PointedSession], steps: int) -> None:
        """Sessions with nothing to keep are as common here as they are in use."""
        batches = self._batches(name, [scene for scene in scenes if scene.lessons])
        stage = self._stage(name, steps, self._settings.warm_up_rate)
        stage.minimise(lambda step: (self.imitation_loss(batches(step)), {}))

    def imitation_loss(self, scenes: list[PointedSession]) -> Tensor:
        """For each line. A sentence that is not kept has no kind to learn."""
        surprises = []
        for question, choices in chain.from_iterable(scene.lessons for scene in scenes):
            decision, *filing = _of_choices(self._pointer.log_probs(question), question, choices)
            kept = decision.new_tensor([choice == YES for choice in next(iter(choices.values()))])
            surprises.append(-decision * (1 + kept * (self._settings.keep_weight - 1)) - kept * sum(filing))
        return torch.cat(surprises).mean()

    def reinforce(self, scenes: list[PointedSession]) -> None:
        stage = self._stage("reward", self._settings.reward_steps, self._settings.reward_rate)
        playable = [scene for scene in scenes if scene.lessons and scene.needed]
        if stage.steps and not playable:
            raise InputError("No session has a probing question to reward it. Set pointing.reward_steps to 0.")
        with self.language.second_adapter(_REFERENCE, self._context.settings.seed, as_a_copy=True):
            stage.minimise(partial(self._reward_loss, self._batches("reward", playable)))

    def measured(self, scenes: list[PointedSession]) -> Figures:
        """Over whole histories, with its own entries. A fact counts as retained while its sentence is held."""
        return self._context.models.run([self._measured(scenes)])[0]

    async def _measured(self, scenes: list[PointedSession]) -> Figures:
        retained, right, kept, wanted = [], 0, 0, 0
        for _, history in groupby(scenes, lambda scene: scene.user):
            held: list[str] = []
            for scene in history:
                chooser = Chooser(self._question, lambda question, *_: self._pointer.likeliest(question))
                after = await self.player.written(chooser, held, scene.chat)
                new, stating = set(after) - set(held), set(scene.stated.values())
                right += sum(entry.endswith(tuple(stating)) for entry in new)
                kept, wanted = kept + len(new), wanted + len(stating)
                held = self._context.settings.capacity.newest(after)
                if scene.needed:
                    retained.append(scene.retained(held))
        figures = {"precision": right / max(1, kept), "recall": right / max(1, wanted)}
        return figures | ({"retained": fmean(retained)} if retained else {})

    def _reward_loss(self, batches: Callable[[int], list[PointedSession]], step: int) -> tuple[Tensor, Figures]:
        """Each batch is used once, so the ratio that GRPO clips is always 1. All rollouts share one reading."""
        current: LogProbs = cache(self._pointer.log_probs)
        losses, earned, asked = [], [], []
        for number, scene in enumerate(batches(step)):
            choosers = [
                Chooser(self._question, partial(_sampled, current, self._context.dice("rollout", step, number, n)))
                for n in range(self._settings.rollouts)
            ]
            paid = [self._context.models.run([self._reward(scene, chooser)])[0] for chooser in choosers]
            for chooser, reward in zip(choosers, paid, strict=True):
                advantage = reward - fmean(paid)  # divided by the spread, a wasted line would count as a lost fact does
                decisions = [_of_choices(current(question), question, own)[0] for question, own in chooser.made]
                losses.append(-advantage * torch.cat(decisions).sum())
                asked += [question for question, _ in chooser.made]
            earned += paid
        kl = self._divergence(current, list(dict.fromkeys(asked)))
        loss = torch.stack(losses).mean() + self._context.settings.lora.kl_weight * kl
        return loss, {"reward": fmean(earned), "kl": kl.item()}

    async def _reward(self, scene: PointedSession, chooser: Chooser) -> float:
        """What is written now pushes as much out later, so the reward falls with its share of the budget."""
        capacity, after = self._context.settings.capacity, await self.player.written(chooser, scene.before, scene.chat)
        taken = capacity.filled_by(entry for entry in after if entry not in scene.before)
        return scene.retained(capacity.newest(after)) * max(0.0, 1 - self._settings.storage_cost * taken)

    def _divergence(self, current: LogProbs, questions: list[Question]) -> Tensor:
        """From the warmed-up policy, for each choice."""
        with torch.no_grad(), self.language.using(_REFERENCE):
            references = list(map(self._pointer.log_probs, questions))
        by_choice = [
            (ours.exp() * (ours - reference[name])).sum(dim=-1)
            for question, reference in zip(questions, references, strict=True)
            for name, ours in current(question).items()
        ]
        return torch.cat(by_choice).mean()

    def _batches(self, stage: str, scenes: list[PointedSession]) -> Callable[[int], list[PointedSession]]:
        """Each scene comes once in a pass, and each pass is shuffled anew."""
        order, size = (
            cache(lambda lap: self._context.dice(stage, lap).sample(scenes, len(scenes))),
            self._settings.batch,
        )
        return lambda step: [order(n // len(scenes))[n % len(scenes)] for n in range(step * size, (step + 1) * size)]

    def _stage(self, name: str, steps: int, rate: float) -> Stage:
        context = self._context
        return Stage(context, name, self.language.model, self.language.adapter(), context.steps(steps), rate)

    def _question(self, prompt: str, values: dict[str, Any], schema: dict[str, Any]) -> Question:
        return self._pointer.question(self.prompts.render(prompt, values), schema)


def _require_a_line_for_each_choice(prompts: Prompts) -> None:
    """Any line after them would shift every choice to the wrong sentence."""
    marks = ["<first>", "<second>"]
    for name, asked in {POINT: marks, MANAGE: marks[1:]}.items():
        lines = prompts.render(name, {"sentences": marks, "entry": marks[0], "fact": marks[1]})[-1]["content"]
        if [mark for line in lines.split("\n")[-len(asked) :] for mark in asked if mark in line] != asked:
            raise InputError(f"The prompt {name} must end with a line for each new sentence. Move other text up.")


def _sampled(log_probs: LogProbs, dice: random.Random, question: Question, *_: object) -> Choices:
    """Only the decision is explored. No reward tells one kind from another, so the likeliest is taken."""
    (decision, options), *filing = question.options
    odds = log_probs(question)
    drawn = {decision: [dice.choices(options, line)[0] for line in odds[decision].exp().tolist()]}
    return drawn | {name: [kinds[index] for index in odds[name].argmax(dim=-1)] for name, kinds in filing}


def _of_choices(log_probs: dict[str, Tensor], question: Question, choices: Choices) -> list[Tensor]:
    """For each field, the log-probability of each line's choice."""
    return [
        log_probs[name][range(len(choices[name])), list(map(options.index, choices[name]))]
        for name, options in question.options
    ]
