"""MemFold's six stages, in order."""

import math
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from statistics import fmean

import torch
from torch import nn

from permem_gen.benchmark.splits import group_by_user
from permem_gen.core.errors import InputError
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures
from permem_gen.training.memfold.contexts import NotesSoFar
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.memfold.objectives import TEACHER, Objectives
from permem_gen.training.memfold.writers import PointingWriter, WritingWriter
from permem_gen.training.stages import Objective, Stage, explaining_a_full_gpu

_MEASURED_PROBES = 24


@explaining_a_full_gpu()
def train(context: FoldContext) -> None:
    lora, own = context.settings.lora, context.settings.memfold
    writer = PointingWriter(context) if context.settings.pointing.enabled else WritingWriter(context)
    language, unseen, seed = writer.policy.language, writer.unseen, context.settings.seed
    model = FoldingModel(language, writer.policy.prompts, context.settings)
    if not writer.contexts:
        raise InputError("MemFold learns to answer probing questions, and these users have none.")
    objectives, compressor = Objectives(context, writer, model), list(model.compressor.parameters())

    def stage(name: str, parameters: Iterable[nn.Parameter], steps: int, rate: float, objective: Objective) -> None:
        Stage(context, name, model, parameters, context.steps(steps), rate).minimise(objective)

    context.log.measure("untrained", lambda: _measured(context, model, objectives, unseen))
    writer.warm_up()
    with language.model.disable_adapter():
        stage("reconstruction", compressor, own.compressor_steps, own.compressor_rate, objectives.reconstruct)
    stage("separation", compressor, own.compressor_steps, own.compressor_rate, objectives.separate)
    with language.second_adapter("temporary", seed) as temporary:
        language.model.set_adapter("temporary")
        stage("reasoning", compressor + temporary, own.reader_steps, own.compressor_rate, objectives.reason)
    reading = partial(objectives.read, deepcopy(model.compressor))
    stage("reader", language.adapter() + model.compressor.last_parts(), own.reader_steps, own.compressor_rate, reading)
    with language.second_adapter(TEACHER, seed, as_a_copy=True):
        stage("on-policy", language.adapter(), lora.reward_steps, lora.reward_rate, objectives.on_policy)
    context.log.measure("trained", lambda: _measured(context, model, objectives, unseen))
    writer.policy.save()
    model.save_compressor(context.folder)


@torch.no_grad()
def _measured(context: FoldContext, model: FoldingModel, objectives: Objectives, unseen: list[NotesSoFar]) -> Figures:
    """The loss of the right answer from the teacher's notes, folded: their own, an unrelated user's, and none."""
    dice, questions = context.dice("measured"), context.settings.memfold.questions
    losses: list[tuple[float, ...]] = []
    related = group_by_user(context.left_out)
    for so_far in dice.sample(unseen, min(len(unseen), math.ceil(_MEASURED_PROBES / questions))):
        facts = dice.sample(so_far.needed, min(questions, len(so_far.needed)))
        strangers = [other for other in unseen if other.user not in related[so_far.user]] or objectives.contexts
        memories = [objectives.soft(so_far), objectives.soft(dice.choice(strangers)), model.compressor.soft(None)]
        losses += zip(*(model.answer_losses(model.having_read(soft), facts) for soft in memories), strict=True)
    names = ("answer_loss", "answer_loss_shuffled", "answer_loss_empty")
    return dict(zip(names, map(fmean, zip(*losses, strict=True)), strict=False))
