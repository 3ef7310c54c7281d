"""Checks that a benchmark's structure and ground truth hold together. It calls no model."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.loading import Source, load
from permem_gen.benchmark.schema import Session, User
from permem_gen.core.records import Record
from permem_gen.core.words import words

_Finding = tuple[int | None, str]


class Problem(Record):
    user: str
    session_id: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.user}{f', session {self.session_id}' if self.session_id else ''}: {self.message}"


def validate(benchmark: Source) -> list[Problem]:
    """List what is wrong with the sessions that exist. `Benchmark.unfinished` says what does not exist yet.

    Args:
        benchmark: Anything that `load` takes.

    Returns:
        The problems, each with a `user`, a `session_id` and a `message`. A sound benchmark has none.
    """
    opened = load(benchmark)
    return [problem for user in opened for problem in problems_of(user, opened)]


def problems_of(user: User, benchmark: Benchmark) -> list[Problem]:
    failed = set(benchmark.failed_sessions.get(user.id, []))
    count = benchmark._planned_sessions.get(user.id, len(user.sessions) + len(failed))
    findings = [*_ids(user, set(range(1, count + 1)) - failed), *_order(user, whole=not failed)]
    findings += [*_labels(user), *_facts(user)]
    findings += [finding for session in user.sessions for finding in _dialogue(session)]
    return [Problem(user=user.id, session_id=session_id, message=text) for session_id, text in findings]


def _ids(user: User, expected: set[int]) -> Iterator[_Finding]:
    seen = Counter(session.session_id for session in user.sessions)
    yield from ((number, "the session is missing") for number in sorted(expected - seen.keys()))
    yield from ((number, "the session id is out of range") for number in sorted(seen.keys() - expected))
    yield from ((number, "the session id is used twice") for number, count in seen.items() if count > 1)


def _order(user: User, *, whole: bool) -> Iterator[_Finding]:
    for before, after in pairwise(user.sessions):
        earlier_date = before.date and after.date and after.date < before.date
        if after.session_id < before.session_id or after.month < before.month or earlier_date:
            yield after.session_id, "it goes back in time"
    last: dict[str, tuple[int, int]] = {}
    for session in user.sessions:
        if session.project_id is None:
            continue
        project, event = last.get(session.domain, (0, 0))
        step = last[session.domain] = (session.project_id, session.event_id)
        if step <= (project, event) or (whole and step[1] != (event + 1 if step[0] == project else 1)):
            yield session.session_id, f"event {step[1]} of project {step[0]} in {session.domain} is out of order"


def _labels(user: User) -> Iterator[_Finding]:
    starts = _phase_starts(user)
    labels: dict[tuple[str, int], bool] = {}
    for session in user.sessions:
        here, label, phase = session.session_id, session.memory_required, bisect(starts, session.session_id)
        if label is None:
            continue
        if label != (session.project_id is not None):
            yield here, "a session needs memory exactly if it belongs to a project"
        if not label and not all(fact.aside for fact in session.gt_memory):
            yield here, "a transient session has reference memories"
        if any(fact.aside and (label or fact.type != "user_profile") for fact in session.gt_memory):
            yield here, "an aside must be a user_profile fact of a transient session"
        if labels.setdefault((session.domain, phase), label) != label:
            yield here, f"{session.domain} has both labels within one phase"
        for before, shift in enumerate(user.shifts):
            if session.domain == shift.demoted_domain and phase == before + label:
                yield here, "the demoted domain must be long-horizon before the shift, and transient after"


def _phase_starts(user: User) -> list[int]:
    """The paper's layout may have shifts that nothing records. The first would come by the first change of a label,
    and each later one by the next domain to turn transient."""
    starts = [shift.first_session for shift in user.shifts]
    labels: dict[str, bool] = {}
    for session in user.sessions if not user.profile else []:
        label = session.memory_required
        if label is None or (starts and session.session_id < starts[-1]):
            continue
        if labels.setdefault(session.domain, label) != label and not (starts and label):
            starts.append(session.session_id)
            labels = {session.domain: label}
    return starts


def _facts(user: User) -> Iterator[_Finding]:
    has_evidence = any(fact.evidence_turn is not None for fact in user.facts)  # the paper's data records none
    earlier: set[str] = set()
    superseded: set[str] = set()
    wordings: dict[tuple[str, ...], str] = {}
    for session in user.sessions:
        here = session.session_id
        user_turns = {index for index, turn in enumerate(session.dialogue) if turn.role == "user"}
        for request in session.forgets:
            if request.fact_id not in earlier or request.fact_id in superseded:
                yield here, f"the user asks to forget {request.fact_id}, which does not hold before it"
            if request.evidence_turn not in user_turns:
                yield here, f"the request to forget {request.fact_id} points at no user turn"
            superseded.add(request.fact_id)
        for fact in session.gt_memory:
            if fact.id in earlier:
                yield here, f"the fact id {fact.id} is used twice"
            if has_evidence and fact.evidence_turn not in user_turns:
                yield here, f"fact {fact.id} points at no user turn"
            if (first := wordings.setdefault(tuple(words(fact.fact)), fact.id)) != fact.id:
                yield here, f"fact {fact.id} repeats {first}"
            if fact.supersedes is not None:
                if fact.supersedes not in earlier or fact.supersedes in superseded:
                    yield here, f"fact {fact.id} supersedes {fact.supersedes}, which does not hold before it"
                superseded.add(fact.supersedes)
            earlier.add(fact.id)


def _dialogue(session: Session) -> Iterator[_Finding]:
    roles = [turn.role for turn in session.dialogue]
    if not roles or roles != ["user", "assistant"] * (len(roles) // 2):
        yield session.session_id, "the dialogue must be whole exchanges, the user first"
    if not all(turn.content.strip() for turn in session.dialogue):
        yield session.session_id, "a turn is empty"
