"""One user's memory under the heads, with a record of each decision that a reward can later reach."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import torch
from torch import Tensor

from permem_gen.training.capacity import Capacity
from permem_gen.training.icml.heads import Heads, nearest, planner_states, trigger_state
from permem_gen.training.turns import Candidate


@dataclass(eq=False)
class AgentStep:
    state: Tensor
    action: int
    log_prob: float
    value: float


@dataclass(eq=False)
class SaveDecision(AgentStep):
    turn: Candidate
    fullness: float
    worth: float | None = None
    """None until it is rated, or if rating it failed."""
    first_use: "Recall | None" = None


@dataclass(eq=False)
class Recall(AgentStep):
    query: Candidate
    memory: SaveDecision | None
    quality: float | None = None


class Agent:
    def __init__(self, heads: Heads, budget: Capacity, dice: random.Random | None = None) -> None:
        """With no `dice`, it takes the likeliest action."""
        self._heads, self._budget, self._dice = heads, budget, dice
        self.held: dict[Candidate, SaveDecision] = {}

    @torch.no_grad()
    def recall(self, queries: Sequence[Candidate]) -> list[Recall]:
        """Call it before `plan`, so that only earlier sessions' memories are on offer."""
        if not (queries and self.held):
            return []
        offers = [nearest(query, list(self.held)) for query in queries]
        states = torch.stack([trigger_state(query, offered) for query, offered in zip(queries, offers, strict=True)])
        choices, values = self._heads.recall(states)
        recalls = []
        for query, offered, state, odds, value in zip(queries, offers, states, choices.probs, values, strict=True):
            action = self._pick(odds.tolist())
            memory = self.held[offered[action - 1]] if action else None
            recalls.append(Recall(state, action, float(odds[action].log()), float(value), query, memory))
            if memory and not memory.first_use:
                memory.first_use = recalls[-1]
        return recalls

    @torch.no_grad()
    def plan(self, turns: Sequence[Candidate]) -> list[SaveDecision]:
        if not (turns := [turn for turn in turns if turn.text]):
            return []
        fullness = min(1.0, self._budget.filled_by(turn.text for turn in self.held))
        states = planner_states(turns, list(self.held), fullness)
        saving, values, _ = self._heads.plan(states)
        actions = [1 - self._pick([odds, 1 - odds]) for odds in saving.probs.tolist()]  # a tie saves
        log_probs = saving.log_prob(torch.tensor(actions).float()).tolist()
        plans = list(map(SaveDecision, states, actions, log_probs, values.tolist(), turns, repeat(fullness)))
        self.held |= {plan.turn: plan for plan in plans if plan.action}
        return plans

    def keep_newest(self) -> None:
        self.held = dict(self._budget.newest(self.held.items(), lambda pair: pair[0].text))

    def _pick(self, odds: list[float]) -> int:
        return self._dice.choices(range(len(odds)), odds)[0] if self._dice else odds.index(max(odds))
