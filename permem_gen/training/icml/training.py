"""Warm-up on storylines, then PPO on whole histories under the budget."""

import random
from functools import partial
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from permem_gen.core.errors import PermemError
from permem_gen.training.course import Course
from permem_gen.training.folder import Figures
from permem_gen.training.icml.agent import Agent, Plan, Recall
from permem_gen.training.icml.heads import OFFERED, Heads, nearest, planner_states, trigger_state
from permem_gen.training.icml.ppo import EPOCHS, Batch
from permem_gen.training.icml.raters import ModelRater, ReferenceRater
from permem_gen.training.icml.storylines import Episode, storylines
from permem_gen.training.stages import Objective, Stage
from permem_gen.training.turns import History

_SESSIONS_A_ROUND = 240
_HARD_NEGATIVES = 3
_PPO_PENALTY = 0.25  # of the warm-up's, as a policy gradient is about that much weaker than a likelihood's


def train(course: Course) -> None:
    settings = course.settings.icml
    histories = course.histories(course.users)
    seen, unseen = ([_Arena(course, one) for one in own] for own in (histories, course.histories(course.left_out)))
    states = planner_states([turn for history in histories for turn in history.turns])
    heads = Heads(len(histories[0].turns[0].features))
    heads.centre = states.mean(dim=0)

    def measured() -> Figures:
        return _played(course, heads, unseen, course.dice("measured"), explore=False).figures()

    course.log.measure("untrained", measured)
    if steps := course.steps(settings.warm_up_steps):
        warming = _warm_up(course, heads, storylines(course, histories))
        Stage(course, "warm-up", heads, heads.parameters(), steps, settings.warm_up_rate).minimise(warming)
    course.log.measure("warmed-up", measured)
    steps = EPOCHS * course.steps(settings.rounds)
    ppo = Stage(course, "ppo", heads, heads.parameters(), steps, settings.learning_rate, rewarded=True)
    ppo.minimise(_ppo(course, heads, seen, len(states)), save_after=EPOCHS)
    course.log.measure("trained", measured)
    heads.save(course.folder)


def _warm_up(course: Course, heads: Heads, episodes: list[Episode]) -> Objective:
    """The Trigger's needed memory stands among its session's other turns, and among turns from anywhere."""
    everything, dice = [turn for episode in episodes for turn in episode.turns], course.dice("negatives")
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


def _ppo(course: Course, heads: Heads, arenas: list["_Arena"], turns: int) -> Objective:
    batches: list[Batch] = []
    users = max(1, _SESSIONS_A_ROUND * len(arenas) // sum(len(arena.history.sessions) for arena in arenas))

    def objective(step: int) -> tuple[Tensor, Figures]:
        if step % EPOCHS == 0:
            dice = course.dice("round", step)
            batches[:] = [_played(course, heads, dice.sample(arenas, min(users, len(arenas))), dice, explore=True)]
        return batches[0].loss(heads) + bool(batches[0]) * _PPO_PENALTY * heads.penalty() / turns, batches[0].figures()

    return objective


class _Arena:
    """One user's history, and who rates what is done in it."""

    def __init__(self, course: Course, history: History) -> None:
        self.history, user, tutor = history, history.user.id, course.tutor
        judge = tutor.judge(user)
        self.rater = (
            ModelRater(judge, partial(tutor.attempt, user)) if judge else ReferenceRater(history, course.embedder)
        )

    def play(self, agent: Agent, dice: random.Random) -> tuple[list[list[Plan]], list[list[Recall]]]:
        plans, recalls = [], []
        for session, turns in enumerate(self.history.sessions):
            queries = self.rater.queries(session, dice) if isinstance(self.rater, ReferenceRater) else turns
            recalls.append(agent.recall(queries))
            plans.append(agent.plan(turns))
            agent.keep_newest()
        return plans, recalls


def _played(course: Course, heads: Heads, arenas: list[_Arena], dice: random.Random, *, explore: bool) -> Batch:
    """A whole history is played before any of it is rewarded, so a late reward reaches its decision on policy."""
    games = [arena.play(Agent(heads, course.settings.budget, dice if explore else None), dice) for arena in arenas]
    course.tutor.run(
        arena.rater.rate(chain(*plans), chain(*recalls)) for arena, (plans, recalls) in zip(arenas, games, strict=True)
    )
    plans, recalls = zip(*games, strict=True)
    return Batch(chain(*plans), chain(*recalls), course.settings.icml)
