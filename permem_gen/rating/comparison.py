"""Pass rates, and agreement between any raters. Intervals are over items."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from permem_gen.core.records import Record
from permem_gen.core.statistics import DIFFERENCE, Estimate, ac1_from, ac1_terms, estimate, mean_of
from permem_gen.rating.sheets import TASKS, Subject, Task
from permem_gen.rating.votes import Rater, RaterKind, Vote

_BENCHMARK = Rater("benchmark", "labels")

_Ballot = dict[Rater, bool]


class RaterResult(Record):
    rater: str
    rater_kind: RaterKind
    items: int
    pass_rate: Estimate | None
    """For labels, the share of sessions to store."""


class PairResult(Record):
    raters: tuple[str, str]
    items: int
    """Those that both rated."""
    same_answer: Estimate | None
    ac1: Estimate | None


class TaskResult(Record):
    """The benchmark's own labels count only in `pairs`."""

    task: Task
    items: int
    pass_rate: Estimate | None
    ac1: Estimate | None
    raters: list[RaterResult]
    pairs: list[PairResult]


class HistoryGap(Record):
    """How often one rater gave the benchmark's label, over the sessions that they labelled in both ways."""

    rater: str
    items: int
    one_chat: Estimate | None
    with_history: Estimate | None
    gap: Estimate | None


def history_gaps(votes: Iterable[Vote], labels: Mapping[Subject, bool]) -> list[HistoryGap]:
    right = {(vote.rater, vote.subject): vote.yes == labels[vote.subject] for vote in votes if vote.subject in labels}
    pairs: dict[Rater, list[tuple[bool, bool]]] = defaultdict(list)
    for (rater, subject), with_history in sorted(right.items()):
        if subject.task == "history" and (alone := right.get((rater, subject._replace(task="label")))) is not None:
            pairs[rater].append((alone, with_history))
    return [
        HistoryGap(
            rater=str(rater),
            items=len(own),
            one_chat=mean_of([alone for alone, _ in own]),
            with_history=mean_of([informed for _, informed in own]),
            gap=mean_of([informed - alone for alone, informed in own], DIFFERENCE),
        )
        for rater, own in pairs.items()
    ]


def compare(votes: Iterable[Vote], labels: Mapping[Subject, bool]) -> list[TaskResult]:
    ballots: dict[Task, dict[Subject, _Ballot]] = defaultdict(dict)
    for vote in sorted(votes):  # so that the order of rows moves no interval
        ballots[vote.subject.task].setdefault(vote.subject, {})[vote.rater] = vote.yes
    return [_task_result(task, ballots[task], labels) for task in TASKS if task in ballots]


def _task_result(task: Task, ballots: Mapping[Subject, _Ballot], labels: Mapping[Subject, bool]) -> TaskResult:
    answers = [list(ballot.values()) for ballot in ballots.values()]
    raters = sorted({rater for ballot in ballots.values() for rater in ballot})
    with_labels = [own | {_BENCHMARK: labels[item]} if item in labels else own for item, own in ballots.items()]
    pairs = (_pair_result(first, second, with_labels) for first, second in combinations([*raters, _BENCHMARK], 2))
    return TaskResult(
        task=task,
        items=len(answers),
        pass_rate=mean_of(list(map(fmean, answers))),
        ac1=_ac1(answers),
        raters=[_rater_result(rater, with_labels) for rater in raters],
        pairs=[pair for pair in pairs if pair.items],
    )


def _rater_result(rater: Rater, ballots: Sequence[_Ballot]) -> RaterResult:
    answers = [ballot[rater] for ballot in ballots if rater in ballot]
    return RaterResult(rater=rater.name, rater_kind=rater.kind, items=len(answers), pass_rate=mean_of(answers))


def _pair_result(first: Rater, second: Rater, ballots: Sequence[_Ballot]) -> PairResult:
    answers = [(ballot[first], ballot[second]) for ballot in ballots if first in ballot and second in ballot]
    same = mean_of([ours == theirs for ours, theirs in answers])
    return PairResult(raters=(str(first), str(second)), items=len(answers), same_answer=same, ac1=_ac1(answers))


def _ac1(items: Sequence[Sequence[bool]]) -> Estimate | None:
    return estimate([ac1_terms(votes) for votes in items], ac1_from, DIFFERENCE)
