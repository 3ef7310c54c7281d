"""MemFold's six stages, in order."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from statistics import fmean

import torch
from torch import nn

from permem_gen.core.errors import InputError
from permem_gen.core.seeds import seed_of
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures
from permem_gen.training.language import ADAPTER, LanguageModel
from permem_gen.training.memfold.contexts import NotesSoFar, NoteTaker, contexts_of
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.memfold.objectives import TEACHER, Objectives
from permem_gen.training.policy.demonstrations import memory_writer, taught
from permem_gen.training.policy.warm_up import PolicyModel
from permem_gen.training.stages import Objective, Stage, explaining_a_full_gpu

_MEASURED_PROBES = 24


@explaining_a_full_gpu()
def train(context: FoldContext) -> None:
    lora, own = context.settings.lora, context.settings.memfold
    policy_model, writer = PolicyModel.untrained(context), memory_writer(context, NoteTaker)
    language, model = policy_model.language, FoldingModel(policy_model.language, policy_model.prompts, context.settings)
    scenes = policy_model.fitting(taught(context, writer, context.users))
    contexts, unseen = contexts_of(scenes), contexts_of(taught(context, writer, context.left_out))
    writing = policy_model.balanced(scenes)
    if not contexts:
        raise InputError("MemFold learns to answer probing questions, and these users have none.")
    objectives, compressor = Objectives(policy_model, model, contexts), list(model.compressor.parameters())

    def stage(name: str, parameters: Iterable[nn.Parameter], steps: int, rate: float, objective: Objective) -> None:
        Stage(context, name, model, parameters, context.steps(steps), rate).minimise(objective)

    context.log.measure("untrained", lambda: _measured(context, model, objectives, unseen))
    policy_model.imitate("writer", writing)
    with language.model.disable_adapter():
        stage("reconstruction", compressor, own.compressor_steps, own.compressor_rate, objectives.reconstruct)
    stage("separation", compressor, own.compressor_steps, own.compressor_rate, objectives.separate)
    with _second_adapter(language, "temporary", context.settings.seed) as temporary:
        language.model.set_adapter("temporary")
        stage("reasoning", compressor + temporary, own.reader_steps, own.compressor_rate, objectives.reason)
    reading = partial(objectives.read, deepcopy(model.compressor), writing)
    stage("reader", language.adapter() + model.compressor.last_parts(), own.reader_steps, own.compressor_rate, reading)
    with _second_adapter(language, TEACHER, context.settings.seed) as teacher:
        for frozen, current in zip(teacher, language.adapter(), strict=True):
            frozen.data.copy_(current)
        stage("on-policy", language.adapter(), lora.reward_steps, lora.reward_rate, objectives.on_policy)
    context.log.measure("trained", lambda: _measured(context, model, objectives, unseen))
    policy_model.save()
    model.save_compressor(context.folder)


@contextmanager
def _second_adapter(language: LanguageModel, name: str, seed: int) -> Iterator[list[nn.Parameter]]:
    torch.manual_seed(seed_of(seed, name))
    language.model.add_adapter(name, deepcopy(language.model.peft_config[ADAPTER]))
    yield language.adapter(name)
    language.model.set_adapter(ADAPTER)
    language.model.delete_adapter(name)


@torch.no_grad()
def _measured(context: FoldContext, model: FoldingModel, objectives: Objectives, unseen: list[NotesSoFar]) -> Figures:
    """The loss of the right answer from the teacher's notes, folded: their own, another user's, and none."""
    dice, losses = context.dice("measured"), []
    for so_far in dice.sample(unseen, min(len(unseen), _MEASURED_PROBES)):
        fact = dice.choice(so_far.needed)
        strangers = [other for other in unseen if other.user != so_far.user] or objectives.contexts
        memories = [objectives.soft(so_far), objectives.soft(dice.choice(strangers)), model.compressor.soft(None)]
        prompts = [model.from_soft(soft, fact.probing_question) for soft in memories]
        losses.append([-likelihood for likelihood in model.likelihoods(prompts, [fact.answer] * len(prompts))])
    names = ("answer_loss", "answer_loss_shuffled", "answer_loss_empty")
    return dict(zip(names, map(fmean, zip(*losses, strict=True)), strict=False))
