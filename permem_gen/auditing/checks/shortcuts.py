"""How well something other than a user's needs predicts the label, on users left out of the fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from permem_gen.auditing.checks.outcome import Check, Finding, Topic
from permem_gen.auditing.checks.reading import Trace, hashed

HIGHEST_AUC = 0.70

Features = Sequence[NDArray[Any]]

_LENGTH = Topic("length", "Length predicts the label")
_DOMAIN = Topic("domain", "Domain predicts the label")
_POSITION = Topic("position", "Position predicts the label")
_WORDS = Topic("words", "One session's words predict the label")
_FAR_BELOW_CHANCE = 0.4
_STEPS = np.linspace(0.1, 0.9, 9)


@dataclass(frozen=True)
class _Guesses:
    """For one user who was left out."""

    user: str
    auc: float
    pairs: int
    right: list[int]


def shortcuts(traces: Sequence[Trace]) -> list[Check]:
    labelled = [trace for trace in traces if trace.label is not None]
    if reason := _obstacle(labelled):
        return [topic.skipped(reason) for topic in (_LENGTH, _DOMAIN, _POSITION, _WORDS)]
    by_words = _auc(_left_out(labelled, [trace.vocabulary for trace in labelled]))
    return [
        _strongest(_LENGTH, labelled, _stepped(labelled, lambda trace: trace.lengths)),
        _strongest(_DOMAIN, labelled, {"the domain's name": [hashed([trace.domain]) for trace in labelled]}),
        _strongest(_POSITION, labelled, _stepped(labelled, lambda trace: trace.positions)),
        _WORDS.check("info", by_words, f"AUC {by_words:.2f}. Words may fairly tell, so this never fails."),
    ]


def _obstacle(labelled: Sequence[Trace]) -> str:
    if not labelled:
        return "The sessions have no labels."
    users = {trace.user for trace in labelled}
    if len(users) == 1:
        return "It takes two users, to leave one out of the fit."
    if len({(trace.user, trace.label) for trace in labelled}) == len(users):
        return "No user has sessions of both labels."
    return ""


def _stepped(traces: Sequence[Trace], measures: Callable[[Trace], Mapping[str, float]]) -> dict[str, Features]:
    """Each measure as the side of every decile that it falls on, so that a bulge shows as well as a slope."""
    features: dict[str, Features] = {}
    for name in measures(traces[0]):
        values = np.array([measures(trace)[name] for trace in traces])
        steps = np.unique(np.quantile(values, _STEPS, method="lower"))
        features[name] = list(2 * np.arange(len(steps)) + (values[:, None] > steps))
    return features


def _strongest(topic: Topic, traces: Sequence[Trace], candidates: Mapping[str, Features]) -> Check:
    tried = {name: _left_out(traces, features) for name, features in candidates.items()}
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


def _left_out(traces: Sequence[Trace], features: Features) -> list[_Guesses]:
    """Naive Bayes, whose fit is a table of counts: to leave a user out, subtract theirs."""
    known = np.unique(np.concatenate(features))
    labels = np.array([trace.label for trace in traces], dtype=np.intp)
    columns = [np.searchsorted(known, own) for own in features]
    counts = np.zeros((2, len(known)))

    def tally(rows: Sequence[int], sign: int) -> None:
        for row in rows:
            counts[labels[row], columns[row]] += sign

    tally(range(len(traces)), 1)
    guesses = []
    for user, group in groupby(range(len(traces)), key=lambda row: traces[row].user):
        rows = list(group)
        if len(set(truth := labels[rows])) == 1:
            continue
        tally(rows, -1)
        sessions = np.bincount(labels, minlength=2) - np.bincount(truth, minlength=2)
        scores = np.array([_evidence(counts[:, columns[row]], sessions) for row in rows])
        tally(rows, 1)
        margins = scores[truth == 1][:, None] - scores[truth == 0]
        right = [traces[row].session_id for row, score in zip(rows, scores, strict=True) if (score > 0) == labels[row]]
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
