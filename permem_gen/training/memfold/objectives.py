"""The loss of each of MemFold's stages after the first, on a batch drawn for one step."""

from functools import cache
from statistics import fmean

import torch
from torch import Tensor

from permem_gen.benchmark.schema import Fact
from permem_gen.training import losses, rewards
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures
from permem_gen.training.language import Past
from permem_gen.training.memfold.compressor import Compressor
from permem_gen.training.memfold.contexts import NotesSoFar
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.memfold.writers import Writer

TEACHER = "teacher"

_ANSWER_TOKENS = 16
_SIDE_WEIGHT = 0.1  # of alignment, of the Gram term and of the anchor


class Objectives:
    def __init__(self, context: FoldContext, writer: Writer, model: FoldingModel) -> None:
        self._context, self._writer, self._model, self.contexts = context, writer, model, writer.contexts
        self._language, self._lora = model.language, context.settings.lora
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
        batch = [so_far for so_far, _ in self._draw("reason", step, self._lora.batch)]
        return self._answering(batch, [self.soft(so_far) for so_far in batch], "reason", step), {}

    def read(self, anchor: Compressor, step: int) -> tuple[Tensor, Figures]:
        """The one adapter must also go on writing, and read text so that it can teach the last stage."""
        drawn = self._draw("read", step, self._lora.batch)
        batch = [so_far for so_far, _ in drawn]
        soft = torch.stack([self.soft(so_far) for so_far in batch])
        with torch.no_grad():
            anchored = torch.stack([self.soft(so_far, anchor) for so_far in batch])
        answering = self._answering(batch, list(soft), "read", step)
        drift = (soft - anchored).square().mean() / anchored.square().mean()
        so_far, fact = drawn[0]
        from_text = self._surprise([self._text_prompt(so_far, fact)], [self._language.reply_ids(fact.answer)])
        rehearsal = (from_text + self._writer.rehearsal(step)) / 2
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
        with torch.no_grad(), language.using(TEACHER):
            teacher, _ = language.log_probs(text_prompts, replies, lora.temperature)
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

    def _answering(self, batch: list[NotesSoFar], soft: list[Tensor], stage: str, step: int) -> Tensor:
        dice, most, surprises = (
            self._context.dice(stage, step, "questions"),
            self._context.settings.memfold.questions,
            [],
        )
        for so_far, own in zip(batch, soft, strict=True):
            facts = dice.sample(so_far.needed, min(most, len(so_far.needed)))
            prompts = [self._model.asking(fact.probing_question) for fact in facts]
            answers = [self._language.reply_ids(fact.answer) for fact in facts]
            surprises.append(self._surprise(prompts, answers, self._model.having_read(own)))
        return torch.stack(surprises).mean()

    def _surprise(self, prompts: list[Tensor], replies: list[list[int]], after: Past | None = None) -> Tensor:
        return -losses.reply_mean(*self._language.log_probs(prompts, replies, after=after))
