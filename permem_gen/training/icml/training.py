"""Warm-up on storylines, then PPO on whole histories under the budget."""

import random
from functools import partial
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from permem_gen.core.errors import PermemError
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures
from permem_gen.training.icml.agent import Agent, Recall, SaveDecision
from permem_gen.training.icml.heads import OFFERED, Heads, nearest, planner_states, trigger_state
from permem_gen.training.icml.ppo import EPOCHS, Batch
from permem_gen.training.icml.raters import ModelRater, ReferenceRater
from permem_gen.training.icml.storylines import Episode, storylines
from permem_gen.training.stages import Objective, Stage
from permem_gen.training.turns import History

_SESSIONS_A_ROUND = 240
_HARD_NEGATIVES = 3
_PPO_PENALTY = 0.25  # of the warm-up's, as a policy gradient is about that much weaker than a likelihood's


def train(context: FoldContext) -> None:
    settings = context.settings.icml
    histories = context.histories(context.users)
    seen, unseen = (
        [_RatedHistory(context, one) for one in own] for own in (histories, context.histories(context.left_out))
    )
    states = planner_states([turn for history in histories for turn in history.turns])
    heads = Heads(len(histories[0].turns[0].features))
    heads.centre = states.mean(dim=0)

    def measured() -> Figures:
        return _played(context, heads, unseen, context.dice("measured"), explore=False).figures()

    context.log.measure("untrained", measured)
    if steps := context.steps(settings.warm_up_steps):
        warming = _warm_up(context, heads, storylines(context, histories))
        Stage(context, "warm-up", heads, heads.parameters(), steps, settings.warm_up_rate).minimise(warming)
    context.log.measure("warmed-up", measured)
    steps = EPOCHS * context.steps(settings.rounds)
    ppo = Stage(context, "ppo", heads, heads.parameters(), steps, settings.learning_rate, rewarded=True)
    ppo.minimise(_ppo(context, heads, seen, len(states)), save_after=EPOCHS)
    context.log.measure("trained", measured)
    heads.save(context.folder)


def _warm_up(context: FoldContext, heads: Heads, episodes: list[Episode]) -> Objective:
    """The Trigger's needed memory stands among its session's other turns, and among turns from anywhere."""
    everything, dice = [turn for episode in episodes for turn in episode.turns], context.dice("negatives")
    needed, pairs, right = set(), [], []
    for episode in episodes:
        for query, turn in episode.needed:
            hard = [other for other in episode.turns if other is not turn][:_HARD_NEGATIVES]
            offered = nearest(query, list(dict.fromkeys([turn, *hard, *dice.choices(everything, k=OFFERED)]))[:OFFERED])
            needed.add(turn)
            pairs.append(trigger_state(query, offered))
            right.append(1 + offered.index(turn))
    if not needed:
        raise PermemError("No storyline could be written. Check the model, and run the command again.")
    states, saved = planner_states(everything), torch.tensor([float(turn in needed) for turn in everything])
    offers, choices = torch.stack(pairs), torch.tensor(right)

    def objective(_: int) -> tuple[Tensor, Figures]:
        saving, _value, worth = heads.plan(states)
        planning = -saving.log_prob(saved).mean() + binary_cross_entropy_with_logits(worth, saved)
        return planning - heads.recall(offers)[0].log_prob(choices).mean() + heads.penalty() / len(states), {}

    return objective


def _ppo(context: FoldContext, heads: Heads, arenas: list["_RatedHistory"], turns: int) -> Objective:
    batches: list[Batch] = []
    users = max(1, _SESSIONS_A_ROUND * len(arenas) // sum(len(arena.history.sessions) for arena in arenas))

    def objective(step: int) -> tuple[Tensor, Figures]:
        if step % EPOCHS == 0:
            dice = context.dice("round", step)
            batches[:] = [_played(context, heads, dice.sample(arenas, min(users, len(arenas))), dice, explore=True)]
        return batches[0].loss(heads) + bool(batches[0]) * _PPO_PENALTY * heads.penalty() / turns, batches[0].figures()

    return objective


class _RatedHistory:
    """One user's history, and who rates what is done in it."""

    def __init__(self, context: FoldContext, history: History) -> None:
        self.history, user, models = history, history.user.id, context.models
        judge = models.judge(user)
        self.rater = (
            ModelRater(judge, partial(models.attempt, user)) if judge else ReferenceRater(history, context.candidates)
        )

    def play(self, agent: Agent, dice: random.Random) -> tuple[list[list[SaveDecision]], list[list[Recall]]]:
        plans, recalls = [], []
        for session, turns in enumerate(self.history.sessions):
            queries = self.rater.queries(session, dice) if isinstance(self.rater, ReferenceRater) else turns
            recalls.append(agent.recall(queries))
            plans.append(agent.plan(turns))
            agent.keep_newest()
        return plans, recalls


def _played(
    context: FoldContext, heads: Heads, arenas: list[_RatedHistory], dice: random.Random, *, explore: bool
) -> Batch:
    """A whole history is played before any of it is rewarded, so a late reward reaches its decision on policy."""
    games = [arena.play(Agent(heads, context.settings.capacity, dice if explore else None), dice) for arena in arenas]
    context.models.run(
        arena.rater.rate(chain(*plans), chain(*recalls)) for arena, (plans, recalls) in zip(arenas, games, strict=True)
    )
    plans, recalls = zip(*games, strict=True)
    return Batch(chain(*plans), chain(*recalls), context.settings.icml)
