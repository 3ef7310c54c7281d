"""The Planner and the Trigger, each an actor with its critic, in one module."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.distributions import Bernoulli, Categorical

from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.words import words
from permem_gen.training.turns import Candidate

OFFERED = 8
"""The Trigger picks among this many memories, or none."""

_FILE = "heads.safetensors"
_HELD_FEATURES = 3
_PAIR_FEATURES = 4
_TRIGGER_WIDTH = 16
_COSINE_PRIOR = 10.0
_USUAL_COSINE = 0.3
_FULLNESS_SCALE = 2.0


class Heads(nn.Module):
    """Untrained, the Planner is even about every turn, and the Trigger goes by cosine alone."""

    centre: Tensor

    def __init__(self, turn_features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(turn_features + _HELD_FEATURES))
        self.planner = nn.Linear(turn_features + _HELD_FEATURES, 3)  # the actor, the critic, and the turn's worth
        self.pairs = nn.Linear(_PAIR_FEATURES, _TRIGGER_WIDTH)
        self.trigger = nn.Linear(_TRIGGER_WIDTH, 3)  # a memory's logit, the critic, and the logit of none
        nn.init.normal_(self.pairs.weight, generator=torch.Generator().manual_seed(0))
        for parameter in (self.pairs.bias, *self.planner.parameters(), *self.trigger.parameters()):
            nn.init.zeros_(parameter)

    @classmethod
    def load(cls, folder: Path) -> "Heads":
        saved = load_file(folder / _FILE)
        heads = cls(len(saved["centre"]) - _HELD_FEATURES)
        heads.load_state_dict(saved)
        return heads

    def save(self, folder: Path) -> None:
        save_file(self.state_dict(), folder / _FILE)

    def plan(self, states: Tensor) -> tuple[Bernoulli, Tensor, Tensor]:
        """Whether to save each turn, the critic's value, and the logit of the turn's worth."""
        save, value, worth = self.planner(states - self.centre).unbind(dim=-1)
        return Bernoulli(logits=save, validate_args=False), value, worth

    def recall(self, pairs: Tensor) -> tuple[Categorical, Tensor]:
        """Which memory to use, 0 being none, and the critic's value. Rows of zeros are padding."""
        own, value, none = self.trigger(self.pairs(pairs).tanh()).unbind(dim=-1)
        logits = (own + _COSINE_PRIOR * (pairs[..., 0] - _USUAL_COSINE)).masked_fill(pairs[..., -1] == 0, -1e9)
        return Categorical(logits=torch.cat([none[..., :1], logits], dim=-1), validate_args=False), value[..., 0]

    def penalty(self) -> Tensor:
        return self.planner.weight.square().sum()


def planner_states(turns: Sequence[Candidate], held: Sequence[Candidate] = (), fullness: float = 0) -> Tensor:
    """Each turn's features, how like the memories it is, how like them its session is, and how full memory is."""
    closest = np.zeros(len(turns))
    if held:
        cosines = np.array([turn.vector for turn in turns]) @ np.array([memory.vector for memory in held]).T
        closest = cosines.max(axis=1) - _USUAL_COSINE
    context = np.column_stack(np.broadcast_arrays(closest, closest.mean(), _FULLNESS_SCALE * fullness))
    return torch.from_numpy(np.hstack([[turn.features for turn in turns], context])).float()


def trigger_state(query: Candidate, offered: Sequence[Candidate], rows: int = OFFERED) -> Tensor:
    """For each memory, nearest first: its cosine, its gap to the best, the query's words that it has, its recency."""
    asked, state = _terms(query.text), np.zeros((rows, _PAIR_FEATURES), dtype=np.float32)
    for row, memory in zip(state, offered, strict=False):
        cosine, years = query.vector @ memory.vector, abs((query.chat.date - memory.chat.date).days) / 365
        gap = cosine - query.vector @ offered[0].vector
        row[:] = cosine, gap, len(asked & _terms(memory.text)) / max(1, len(asked)), 1 / (1 + years)
    return torch.from_numpy(state)


def nearest(query: Candidate, held: Sequence[Candidate], count: int = OFFERED) -> list[Candidate]:
    return sorted(held, key=lambda memory: -float(query.vector @ memory.vector))[:count]


@lru_cache(maxsize=16_384)
def _terms(text: str) -> frozenset[str]:
    return frozenset(word[:5] for word in words(text) if word not in FUNCTION_WORDS)
