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
from permem_gen.training.course import Course
from permem_gen.training.folder import Figures
from permem_gen.training.language import ADAPTER, LanguageModel
from permem_gen.training.memfold.contexts import Context, NoteTaker, contexts_of
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.memfold.objectives import TEACHER, Objectives
from permem_gen.training.policy.scenes import classroom, taught
from permem_gen.training.policy.warm_up import Pupil
from permem_gen.training.stages import Objective, Stage, explaining_a_full_gpu

_MEASURED_PROBES = 24


@explaining_a_full_gpu()
def train(course: Course) -> None:
    lora, own = course.settings.lora, course.settings.memfold
    pupil, room = Pupil.untrained(course), classroom(course, NoteTaker)
    language, model = pupil.language, FoldingModel(pupil.language, pupil.prompts, course.settings)
    scenes = pupil.fitting(taught(course, room, course.users))
    contexts, unseen = contexts_of(scenes), contexts_of(taught(course, room, course.left_out))
    writing = pupil.balanced(scenes)
    if not contexts:
        raise InputError("MemFold learns to answer probing questions, and these users have none.")
    objectives, compressor = Objectives(pupil, model, contexts), list(model.compressor.parameters())

    def stage(name: str, parameters: Iterable[nn.Parameter], steps: int, rate: float, objective: Objective) -> None:
        Stage(course, name, model, parameters, course.steps(steps), rate).minimise(objective)

    course.log.measure("untrained", lambda: _measured(course, model, objectives, unseen))
    pupil.imitate("writer", writing)
    with language.model.disable_adapter():
        stage("reconstruction", compressor, own.compressor_steps, own.compressor_rate, objectives.reconstruct)
    stage("separation", compressor, own.compressor_steps, own.compressor_rate, objectives.separate)
    with _second_adapter(language, "temporary", course.settings.seed) as temporary:
        language.model.set_adapter("temporary")
        stage("reasoning", compressor + temporary, own.reader_steps, own.compressor_rate, objectives.reason)
    reading = partial(objectives.read, deepcopy(model.compressor), writing)
    stage("reader", language.adapter() + model.compressor.last_parts(), own.reader_steps, own.compressor_rate, reading)
    with _second_adapter(language, TEACHER, course.settings.seed) as teacher:
        for frozen, current in zip(teacher, language.adapter(), strict=True):
            frozen.data.copy_(current)
        stage("on-policy", language.adapter(), lora.reward_steps, lora.reward_rate, objectives.on_policy)
    course.log.measure("trained", lambda: _measured(course, model, objectives, unseen))
    pupil.save()
    model.save_compressor(course.folder)


@contextmanager
def _second_adapter(language: LanguageModel, name: str, seed: int) -> Iterator[list[nn.Parameter]]:
    torch.manual_seed(seed_of(seed, name))
    language.model.add_adapter(name, deepcopy(language.model.peft_config[ADAPTER]))
    yield language.adapter(name)
    language.model.set_adapter(ADAPTER)
    language.model.delete_adapter(name)


@torch.no_grad()
def _measured(course: Course, model: FoldingModel, objectives: Objectives, unseen: list[Context]) -> Figures:
    """The loss of the right answer from the teacher's notes, folded: their own, another user's, and none."""
    dice, losses = course.dice("measured"), []
    for context in dice.sample(unseen, min(len(unseen), _MEASURED_PROBES)):
        fact = dice.choice(context.needed)
        strangers = [other for other in unseen if other.user != context.user] or objectives.contexts
        memories = [objectives.soft(context), objectives.soft(dice.choice(strangers)), model.compressor.soft(None)]
        prompts = [model.from_soft(soft, fact.probing_question) for soft in memories]
        losses.append([-likelihood for likelihood in model.likelihoods(prompts, [fact.answer] * len(prompts))])
    names = ("answer_loss", "answer_loss_shuffled", "answer_loss_empty")
    return dict(zip(names, map(fmean, zip(*losses, strict=True)), strict=False))
