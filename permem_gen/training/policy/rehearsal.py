"""The calls that training a policy makes, for a dry run. The teacher's replies stand in for the policy's."""

from dataclasses import replace
from itertools import cycle, islice

from permem_gen.training.context import FoldContext
from permem_gen.training.policy.demonstrations import taught
from permem_gen.training.policy.rollouts import MemBuilderTask, MemoryR1Task, RewardTask


def membuilder(context: FoldContext) -> None:
    _rehearse(context, MemBuilderTask)


def memory_r1(context: FoldContext) -> None:
    _rehearse(context, MemoryR1Task)


def _rehearse(context: FoldContext, kind: type[RewardTask]) -> None:
    task, lora, models = kind(context), context.settings.lora, context.models
    playable = filter(task.can_play, taught(context, task.writer, context.users + context.left_out))
    rollouts = context.steps(lora.reward_steps) * lora.sessions_per_step * lora.rollouts if models.rewards else 0
    # Real rollouts differ from one another, so each is given a place of its own, and shares no reply.
    models.run(
        kind(replace(context, models=replace(models, place=str(number)))).play(
            scene, {name: scene.demonstrations[name].reply for name in task.tasks}
        )
        for number, scene in enumerate(islice(cycle(playable), rollouts))
    )
