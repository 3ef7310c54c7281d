"""Fits A-MAC's utility, and searches for the weights and the threshold that best pick out reference memories."""

from itertools import compress, product
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

import numpy as np

from permem_gen.benchmark.splits import folds_of, groups_of
from permem_gen.core.errors import PermemError
from permem_gen.scoring.linear import Flags, Floats, fit_logistic, fit_ridge, write_weights
from permem_gen.scoring.lives import lives
from permem_gen.training import ratings
from permem_gen.training.amac.signals import FILE_NAME, AmacWeights, Utility, signals
from permem_gen.training.capacity import Capacity
from permem_gen.training.context import FoldContext
from permem_gen.training.turns import Candidate, History

_PENALTY = 10.0
_TENTHS = 10
_THRESHOLDS = np.linspace(0.3, 0.6, 13).round(3)
_SHARES_REFUSED = np.linspace(0, 0.975, 40)
_CURVE_POINTS = 20

_text = attrgetter("text")


class _Table(NamedTuple):
    turns: list[Candidate]
    signals: Floats
    stating: Flags


def train(context: FoldContext) -> None:
    histories, unseen = context.histories(context.users), context.histories(context.left_out)
    if context.models.teaches:
        fitted, utilities = AmacWeights(), _asked(context, histories)
    else:
        fitted, utilities = _fitted(histories)
    table = _table(context, histories, utilities)
    weights = _for_budget(_search(context, fitted, table), table, histories, context.settings.capacity)
    write_weights(context.folder / FILE_NAME, weights)
    context.log.measure("untrained", lambda: _measured(context, AmacWeights(), unseen))
    context.log.measure("trained", lambda: _measured(context, weights, unseen))


def _fitted(histories: list[History]) -> tuple[AmacWeights, dict[Candidate, float]]:
    """The search is given each turn's utility by a fit that had not seen its user, as it will be in use."""
    turns = [turn for history in histories for turn in history.turns]
    stating = {turn for history in histories for turn in history.stating.values()}
    features, labels = np.array([turn.features for turn in turns]), np.array([turn in stating for turn in turns])
    by_user = {history.user.id: history.turns for history in histories}
    parts = [[turn for user in group for turn in by_user[user]] for group in groups_of(h.user for h in histories)]
    unseen_scores = np.zeros(len(turns))
    for fold in map(set, folds_of(parts if len(parts) > 1 else histories[0].sessions)):
        if (rest := np.array([turn not in fold for turn in turns])).any():
            unseen_scores[~rest] = fit_ridge(features[rest], labels[rest] * 1.0, _PENALTY)(features[~rest])
    calibration = fit_logistic(unseen_scores[:, None], labels, 1.0)
    utility = Utility(score=fit_ridge(features, labels * 1.0, _PENALTY), calibration=calibration)
    return AmacWeights(utility=utility), dict(zip(turns, utility.calibrated(unseen_scores).tolist(), strict=True))


def _asked(context: FoldContext, histories: list[History]) -> dict[Candidate, float]:
    context.log.doing("asking for each turn's utility")
    models = context.models
    asking = {
        turn: models.attempt(h.user.id, f"rating turn {number}", ratings.worth(turn, teacher))
        for h in histories
        if (teacher := models.teacher(h.user.id))
        for number, turn in enumerate(h.turns, 1)
    }
    rated = {
        turn: rating for turn, rating in zip(asking, models.run(asking.values()), strict=True) if rating is not None
    }
    if not rated:
        raise PermemError("No turn could be rated. Check the model, and run the command again.")
    return rated


def _table(context: FoldContext, histories: list[History], utilities: dict[Candidate, float]) -> _Table:
    """Novelty is against what utility alone would have admitted, so that one table serves every set of weights."""
    rows, labels = {}, []
    for history in histories:
        held: list[Candidate] = []
        stating = set(history.stating.values())
        for turn in filter(utilities.__contains__, history.turns):
            rows[turn] = signals(turn, utilities[turn], [other.vector for other in held])
            labels.append(turn in stating)
            if utilities[turn] >= 0.5:
                held = context.settings.capacity.newest([*held, turn], _text)
    return _Table(list(rows), np.array(list(rows.values())), np.array(labels))


def _search(context: FoldContext, start: AmacWeights, table: _Table) -> AmacWeights:
    """Outward from the published weights, which a tie leaves in place."""
    grid = np.array([p for p in product(range(_TENTHS + 1), repeat=5) if sum(p) == _TENTHS]) / _TENTHS
    grid = grid[np.abs(grid - start.weights).sum(axis=1).argsort(kind="stable")]
    best, best_f1 = start, float(_f1(start.scores(table.signals) >= start.threshold, table.stating))
    for step, part in enumerate(np.array_split(grid, _CURVE_POINTS)):
        context.log.step("search", step, _CURVE_POINTS, {"f1": best_f1})
        for weights in part:
            tried = start.model_copy(update={"weights": tuple(weights.tolist())})
            f1 = _f1(tried.scores(table.signals) >= _THRESHOLDS[:, None], table.stating)
            if f1.max() > best_f1:
                best, best_f1 = tried.model_copy(update={"threshold": float(_THRESHOLDS[f1.argmax()])}), float(f1.max())
    context.log.step("search", _CURVE_POINTS, _CURVE_POINTS, {"f1": best_f1})
    return best


def _for_budget(weights: AmacWeights, table: _Table, histories: list[History], budget: Capacity) -> AmacWeights:
    """F1 knows nothing of the budget, so the threshold is then moved to where the most would have been retained."""
    scores = weights.scores(table.signals)
    thresholds = np.quantile(scores, _SHARES_REFUSED).round(4).tolist()
    retained = np.array([_retained(set(compress(table.turns, scores >= t)), histories, budget) for t in thresholds])
    smoothed = np.convolve(np.pad(retained, 2, mode="edge"), np.ones(5), "valid")  # one lucky fact moves it little
    return weights.model_copy(update={"threshold": thresholds[smoothed.argmax()]})


def _retained(admitted: set[Candidate], histories: list[History], budget: Capacity) -> float:
    """Oldest out first, and taking a fact to be held while the turn that states it is."""
    rates = []
    for history in histories:
        held: list[Candidate] = []
        after = []
        for turns in history.sessions:
            held = budget.newest([*held, *filter(admitted.__contains__, turns)], _text)
            after.append(set(held))
        needs = lives(history.user, len(after), "exact")
        rates += [fmean(history.stating.get(life.fact) in after[now] for life in needs for now in life.checks)]
    return fmean(rates)


def _measured(context: FoldContext, weights: AmacWeights, unseen: list[History]) -> dict[str, float]:
    if context.models.teaches:
        utilities = _asked(context, unseen)
    else:
        utilities = {turn: weights.own_utility(turn) for history in unseen for turn in history.turns}
    table = _table(context, unseen, utilities)
    admitted = weights.scores(table.signals) >= weights.threshold
    return {"f1": float(_f1(admitted, table.stating)), "saved": float(admitted.mean())}


def _f1(admitted: Flags, labels: Flags) -> Floats:
    f1: Floats = 2 * (admitted & labels).sum(axis=-1) / np.maximum(1, admitted.sum(axis=-1) + labels.sum())
    return f1
