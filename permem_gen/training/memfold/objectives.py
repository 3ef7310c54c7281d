"""The loss of each of MemFold's stages after the first, on a batch drawn for one step."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean

import torch
from torch import Tensor

from permem_gen.benchmark.schema import Fact
from permem_gen.training import losses, rewards
from permem_gen.training.folder import Figures
from permem_gen.training.language import ADAPTER
from permem_gen.training.memfold.compressor import Compressor
from permem_gen.training.memfold.contexts import NotesSoFar
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.policy.demonstrations import Demonstration
from permem_gen.training.policy.warm_up import PolicyModel

TEACHER = "teacher"

_ANSWER_TOKENS = 16
_SIDE_WEIGHT = 0.1  # of alignment, of the Gram term and of the anchor


class Objectives:
    def __init__(self, policy_model: PolicyModel, model: FoldingModel, contexts: list[NotesSoFar]) -> None:
        self._policy_model, self._model, self.contexts = policy_model, model, contexts
        self._context, self._language, self._lora = (
            policy_model.context,
            policy_model.language,
            policy_model.context.settings.lora,
        )
        self._states = cache(model.states)

    def soft(self, so_far: NotesSoFar, compressor: Compressor | None = None) -> Tensor:
        vectors: Tensor = (compressor or self._model.compressor)(map(self._states, so_far.history))
        return vectors

    def reconstruct(self, step: int) -> tuple[Tensor, Figures]:
        """The newest notes first, as far as a reply may run."""
        batch = [so_far for so_far, _ in self._draw("reconstruct", step, self._lora.batch)]
        most = self._lora.most_reply_tokens
        replies = [self._language.reply_ids("\n".join(reversed(so_far.notes)))[:most] for so_far in batch]
        return self._surprise([self._model.from_soft(self.soft(so_far), None) for so_far in batch], replies), {}

    def separate(self, step: int) -> tuple[Tensor, Figures]:
        batch = [so_far for so_far, _ in self._draw("separate", step, max(2, self._lora.batch))]
        soft = torch.stack([self.soft(so_far) for so_far in batch])
        text = torch.stack([self._language.embed(self._language.ids("\n".join(c.notes))).mean(dim=0) for c in batch])
        separation = losses.separation_loss(soft) if len(batch) > 1 else soft.new_zeros(())
        loss = separation + _SIDE_WEIGHT * (losses.alignment_loss(soft, text.float()) + losses.gram_loss(soft))
        return loss, {"separation": separation.item()}

    def reason(self, step: int) -> tuple[Tensor, Figures]:
        batch = self._draw("reason", step, self._lora.batch)
        return self._answering([self.soft(so_far) for so_far, _ in batch], [fact for _, fact in batch]), {}

    def read(self, anchor: Compressor, writing: Sequence[Demonstration], step: int) -> tuple[Tensor, Figures]:
        """The one adapter must also go on writing, and read text so that it can teach the last stage."""
        batch = self._draw("read", step, self._lora.batch)
        soft = torch.stack([self.soft(so_far) for so_far, _ in batch])
        with torch.no_grad():
            anchored = torch.stack([self.soft(so_far, anchor) for so_far, _ in batch])
        answering = self._answering(list(soft), [fact for _, fact in batch])
        drift = (soft - anchored).square().mean() / anchored.square().mean()
        (so_far, fact), demonstration = batch[0], self._context.dice("rehearse", step).choice(writing)
        rehearsal = self._surprise(
            [self._text_prompt(so_far, fact), self._language.embed(self._policy_model.ids(demonstration))],
            [self._language.reply_ids(fact.answer), self._language.reply_ids(demonstration.reply)],
        )
        return answering + _SIDE_WEIGHT * drift + rehearsal, {"answer_loss": answering.item()}

    def on_policy(self, step: int) -> tuple[Tensor, Figures]:
        """The student answers from soft memory, and the frozen reader scores the same tokens from text."""
        lora, language, prompts, text_prompts, facts = self._lora, self._language, [], [], []
        for so_far, fact in self._draw("on-policy", step, lora.sessions_per_step):
            prompts += [self._model.from_soft(self.soft(so_far), fact.probing_question)] * lora.rollouts
            text_prompts += [self._text_prompt(so_far, fact)] * lora.rollouts
            facts += [fact] * lora.rollouts
        replies = language.sample(prompts, _ANSWER_TOKENS, lora.temperature)
        earned = [rewards.answer_reward(language.text(ids), f.answer) for ids, f in zip(replies, facts, strict=True)]
        groups = (earned[start : start + lora.rollouts] for start in range(0, len(earned), lora.rollouts))
        advantages = torch.tensor([[value] for group in groups for value in rewards.group_advantages(group)])
        language.model.set_adapter(TEACHER, inference_mode=True)
        with torch.no_grad():
            teacher, _ = language.log_probs(text_prompts, replies, lora.temperature)
        language.model.set_adapter(ADAPTER)
        student, mask = language.log_probs(prompts, replies, lora.temperature)
        policy = losses.reply_mean(losses.clipped_loss(student, student.detach(), advantages.to(student)), mask)
        distillation = losses.gated_distillation(student, teacher, mask)
        loss = policy + self._context.settings.memfold.distillation_weight * distillation
        return loss, {"reward": fmean(earned), "distillation": distillation.item()}

    def _draw(self, stage: str, step: int, count: int) -> list[tuple[NotesSoFar, Fact]]:
        dice = self._context.dice(stage, step)
        return [(c, dice.choice(c.needed)) for c in dice.sample(self.contexts, min(count, len(self.contexts)))]

    def _text_prompt(self, so_far: NotesSoFar, fact: Fact) -> Tensor:
        notes, question = so_far.notes, fact.probing_question
        nearest = self._context.embedder.nearest(question, notes, self._lora.entries_shown)
        return self._model.from_text([notes[index] for index in sorted(nearest)], question)

    def _answering(self, soft: list[Tensor], facts: list[Fact]) -> Tensor:
        prompts = [self._model.from_soft(own, fact.probing_question) for own, fact in zip(soft, facts, strict=True)]
        return self._surprise(prompts, [self._language.reply_ids(fact.answer) for fact in facts])

    def _surprise(self, prompts: list[Tensor], replies: list[list[int]]) -> Tensor:
        return -losses.reply_mean(*self._language.log_probs(prompts, replies))
