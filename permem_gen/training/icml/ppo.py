"""Turns rated decisions into a batch, and a batch into PPO's loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor
from torch.distributions import Distribution
from torch.nn.functional import binary_cross_entropy_with_logits

from permem_gen.training import losses, rewards
from permem_gen.training.folder import Figures
from permem_gen.training.icml.agent import AgentStep, Recall, SaveDecision
from permem_gen.training.icml.heads import Heads
from permem_gen.training.settings import IcmlSettings

EPOCHS = 4

_VALUE_WEIGHT = 0.5
_ENTROPY_WEIGHT = 0.05


@dataclass(frozen=True)
class Steps:
    """One head's decisions."""

    states: Tensor
    actions: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    reward: float

    @classmethod
    def of(cls, trajectories: Iterable[Sequence[tuple[AgentStep, float]]]) -> "Steps | None":
        rows = [
            (step, reward, advantage)
            for own in trajectories
            for (step, reward), advantage in zip(
                own, losses.generalised_advantages([r for _, r in own], [s.value for s, _ in own]), strict=True
            )
        ]
        if not rows:
            return None
        steps, earned, gains = zip(*rows, strict=True)
        actions, log_probs, values = torch.tensor([(step.action, step.log_prob, step.value) for step in steps]).T
        states, advantages = torch.stack([step.state for step in steps]), torch.tensor(gains)
        return cls(states, actions, log_probs, advantages, advantages + values, fmean(earned))

    def loss(self, policy: Distribution, values: Tensor) -> Tensor:
        actor = losses.clipped_loss(policy.log_prob(self.actions), self.old_log_probs, self.advantages)
        return (actor + _VALUE_WEIGHT * (values - self.returns).square() - _ENTROPY_WEIGHT * policy.entropy()).mean()


class Batch:
    """A trajectory is one head's decisions in one session. A decision that could not be rated is left out."""

    def __init__(
        self, plans: Iterable[list[SaveDecision]], recalls: Iterable[list[Recall]], settings: IcmlSettings
    ) -> None:
        rated = [[(plan, reward) for plan in own if (reward := reward_of(plan, settings)) is not None] for own in plans]
        self._worth = torch.tensor([plan.worth for own in rated for plan, _ in own])
        self._planner = Steps.of(rated)
        self._trigger = Steps.of([(one, one.quality) for one in own if one.quality is not None] for own in recalls)

    def __bool__(self) -> bool:
        return bool(self._planner or self._trigger)

    def loss(self, heads: Heads) -> Tensor:
        loss = torch.zeros(())
        if self._planner:
            saving, values, worth = heads.plan(self._planner.states)
            loss = self._planner.loss(saving, values) + binary_cross_entropy_with_logits(worth, self._worth)
        return loss + self._trigger.loss(*heads.recall(self._trigger.states)) if self._trigger else loss

    def figures(self) -> Figures:
        figures = {"trigger_reward": self._trigger.reward} if self._trigger else {}
        if self._planner:
            figures |= {"planner_reward": self._planner.reward, "saved": self._planner.actions.mean().item()}
        return figures


def reward_of(plan: SaveDecision, settings: IcmlSettings) -> float | None:
    quality = plan.first_use.quality if plan.first_use else 0.0
    if plan.worth is None or quality is None:
        return None
    # A save brings every entry held one step nearer to eviction, so it costs more the fuller memory is.
    cost = settings.storage_cost * plan.fullness
    weights = {"delayed_weight": settings.delayed_weight, "miss_weight": settings.miss_weight, "storage_cost": cost}
    return rewards.planner_reward(bool(plan.action), plan.worth, quality, **weights)
