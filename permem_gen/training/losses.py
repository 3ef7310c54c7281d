"""The losses that no library brings."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

_CLIP = 0.2


def clipped_loss(log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor) -> Tensor:
    """The surrogate of PPO and GRPO, for each action."""
    ratio = (log_probs - old_log_probs).exp()
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - _CLIP, 1 + _CLIP) * advantages)


def generalised_advantages(
    rewards: Sequence[float], values: Sequence[float], discount: float = 0.99, decay: float = 0.95
) -> list[float]:
    """GAE over one trajectory that ends with its last step."""
    advantages, ahead, next_value = [], 0.0, 0.0
    for reward, value in zip(reversed(rewards), reversed(values), strict=True):
        ahead = reward + discount * next_value - value + discount * decay * ahead
        advantages.append(ahead)
        next_value = value
    return advantages[::-1]


def ranking_log_probs(scores: Tensor) -> Tensor:
    """Of drawing each item from those still left, when they are drawn in this order. Gumbel noise draws them so."""
    return scores - scores.flip(0).logcumsumexp(0).flip(0)


def reinforce_loss(log_probs: Tensor, rewards: Tensor, baseline: float) -> Tensor:
    return -((rewards - baseline) * log_probs).sum()


def reply_mean(by_token: Tensor, mask: Tensor) -> Tensor:
    """Over each reply's tokens, and then over the replies."""
    return ((by_token * mask).sum(dim=1) / mask.sum(dim=1)).mean()


def gated_distillation(student: Tensor, teacher: Tensor, mask: Tensor) -> Tensor:
    """Draws the student towards those of its own tokens that the teacher finds likelier. Both are log-probabilities."""
    gap = teacher.detach() - student
    return reply_mean(torch.sigmoid(5 * gap).detach() * gap, mask)


def separation_loss(soft: Tensor, most_cosine: float = 0.8) -> Tensor:
    """Pushes apart the memories of different contexts. `soft` is contexts by vectors by width."""
    means = normalize(soft.mean(dim=1), dim=-1)
    first, second = torch.triu_indices(len(means), len(means), offset=1)  # Apple's GPUs have no pdist
    distances: Tensor = (means[first] - means[second]).norm(dim=-1)
    return (math.sqrt(2 - 2 * most_cosine) - distances).relu().mean()


def alignment_loss(soft: Tensor, text: Tensor) -> Tensor:
    """Turns each memory towards the mean embedding of its text."""
    return (1 - cosine_similarity(soft.mean(dim=1), text, dim=-1)).mean()


def gram_loss(soft: Tensor) -> Tensor:
    """Keeps one memory's vectors from all saying the same."""
    unit = normalize(soft, dim=-1)
    return (unit @ unit.mT - torch.eye(soft.shape[1], device=soft.device)).square().mean()
