"""How well something other than a user's needs predicts the label, on users left out of the fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from permem_gen.auditing.checks.gathered import Gathered
from permem_gen.auditing.checks.outcome import Check, Finding, Topic
from permem_gen.auditing.checks.parsed import SessionDigest, hashed

HIGHEST_AUC = 0.70
_HIGHEST_WORDS_AUC = 0.80

Features = Sequence[NDArray[Any]]

_FAR_BELOW_CHANCE = 0.4
_STEPS = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True)
class _Guesses:
    """For one user who was left out."""

    user: str
    auc: float
    pairs: int
    right: list[int]


def length(gathered: Gathered) -> Check:
    topic = Topic("length", "Length predicts the label")
    return _strongest(topic, gathered, lambda sessions: _stepped(sessions, lambda session: session.lengths))


def domain(gathered: Gathered) -> Check:
    topic = Topic("domain", "Domain predicts the label")
    return _strongest(topic, gathered, lambda sessions: {"the domain's name": [hashed([s.domain]) for s in sessions]})


def position(gathered: Gathered) -> Check:
    topic = Topic("position", "Position predicts the label")
    return _strongest(topic, gathered, lambda sessions: _stepped(sessions, lambda session: session.positions))


def words(gathered: Gathered) -> Check:
    topic, labelled = Topic("words", "One session's words predict the label"), _labelled(gathered)
    if reason := _obstacle(labelled):
        return topic.skipped(reason)
    auc = _auc(_left_out(labelled, [session.vocabulary for session in labelled]))
    if auc > _HIGHEST_WORDS_AUC:
        return topic.check("warn", auc, f"AUC {auc:.2f}. Above {_HIGHEST_WORDS_AUC:.2f}, labels hardly need a history.")
    return topic.check("info", auc, f"AUC {auc:.2f}. Words may fairly tell, so this never fails.")


def _labelled(gathered: Gathered) -> list[SessionDigest]:
    return [session for session in gathered.sessions if session.label is not None]


def _obstacle(labelled: Sequence[SessionDigest]) -> str:
    if not labelled:
        return "The sessions have no labels."
    users = {digest.user for digest in labelled}
    if len(users) == 1:
        return "It takes two users, to leave one out of the fit."
    if len({(digest.user, digest.label) for digest in labelled}) == len(users):
        return "No user has sessions of both labels."
    return ""


def _stepped(
    digests: Sequence[SessionDigest], measures: Callable[[SessionDigest], Mapping[str, float]]
) -> dict[str, Features]:
    """Each measure as the side of every decile that it falls on, so that a bulge shows as well as a slope."""
    features: dict[str, Features] = {}
    for name in measures(digests[0]):
        values = np.array([measures(digest)[name] for digest in digests])
        steps = np.unique(np.quantile(values, _STEPS, method="lower"))
        features[name] = list(2 * np.arange(len(steps)) + (values[:, None] > steps))
    return features


def _strongest(
    topic: Topic, gathered: Gathered, candidates: Callable[[list[SessionDigest]], Mapping[str, Features]]
) -> Check:
    if reason := _obstacle(labelled := _labelled(gathered)):
        return topic.skipped(reason)
    tried = {name: _left_out(labelled, features) for name, features in candidates(labelled).items()}
    name = max(tried, key=lambda name: _auc(tried[name]))
    auc = _auc(tried[name])
    summary = f"AUC {auc:.2f} from {name}."
    if auc < _FAR_BELOW_CHANCE:
        summary += " Under 0.5 is no shortcut: what holds for the other users misleads about the one left out."
    if auc <= HIGHEST_AUC:
        return topic.check("pass", auc, summary)
    findings = [
        Finding(user=own.user, session_ids=own.right, message=f"AUC {own.auc:.2f}; these are guessed from {name}")
        for own in tried[name]
        if own.auc > HIGHEST_AUC
    ]
    return topic.check("fail", auc, f"{summary} The limit is {HIGHEST_AUC:.2f}.", findings)


def _left_out(digests: Sequence[SessionDigest], features: Features) -> list[_Guesses]:
    """Naive Bayes, whose fit is a table of counts: to leave a user out, subtract theirs."""
    known = np.unique(np.concatenate(features))
    labels = np.array([digest.label for digest in digests], dtype=np.intp)
    columns = [np.searchsorted(known, own) for own in features]
    counts = np.zeros((2, len(known)))

    def tally(rows: Sequence[int], sign: int) -> None:
        for row in rows:
            counts[labels[row], columns[row]] += sign

    tally(range(len(digests)), 1)
    guesses = []
    for user, group in groupby(range(len(digests)), key=lambda row: digests[row].user):
        rows = list(group)
        if len(set(truth := labels[rows])) == 1:
            continue
        tally(rows, -1)
        sessions = np.bincount(labels, minlength=2) - np.bincount(truth, minlength=2)
        scores = np.array([_evidence(counts[:, columns[row]], sessions) for row in rows])
        tally(rows, 1)
        margins = scores[truth == 1][:, None] - scores[truth == 0]
        right = [digests[row].session_id for row, score in zip(rows, scores, strict=True) if (score > 0) == labels[row]]
        guesses.append(_Guesses(user, float(np.sign(margins).mean() + 1) / 2, margins.size, right))
    return guesses


def _evidence(counts: NDArray[np.float64], sessions: NDArray[np.intp]) -> float:
    """The mean log-likelihood ratio. Smoothing towards the pooled rate leaves an unseen feature at zero."""
    pooled = (counts.sum(axis=0) + 1) / (sessions.sum() + 2)
    transient, long_horizon = (counts + 1) / (sessions[:, None] + 1 / pooled)
    return round(float(np.log(long_horizon / transient).sum()) / max(1, len(pooled)), 9)


def _auc(guesses: Sequence[_Guesses]) -> float:
    """Sessions are compared within a user, since each user's scores come from another fit."""
    return round(sum(own.auc * own.pairs for own in guesses) / sum(own.pairs for own in guesses), 4)
