"""Looks for shortcuts to a benchmark's labels and for flaws in its ground truth. It calls no model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from permem_gen.auditing.checks import conflicts, grounding, simulation, variety
from permem_gen.auditing.checks.language import tongues, wrong_language
from permem_gen.auditing.checks.outcome import Check, Finding, Flaw, Topic
from permem_gen.auditing.checks.reading import Reading, Trace, traces
from permem_gen.auditing.checks.shortcuts import shortcuts
from permem_gen.auditing.validation import problems_of
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.summary import needs
from permem_gen.core.records import Record

__all__ = ["Audit", "Check", "Finding", "audit"]


class Audit(Record):
    checks: list[Check]

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.status == "fail"]


class _Search(NamedTuple):
    """A check that needs one user at a time."""

    topic: Topic
    find: Callable[[Reading], Iterator[Flaw]]
    among: str


_STRUCTURE = Topic("structure", "Broken structure")
_SEARCHES = [
    _Search(Topic("ungrounded", "Facts that the user does not state"), grounding.ungrounded, "facts"),
    _Search(Topic("evidence", "Wrong evidence turns"), grounding.wrong_evidence, "evidence turns"),
    _Search(Topic("duplicates", "Duplicate facts"), conflicts.duplicates, "facts"),
    _Search(Topic("contradictions", "Contradictory facts"), conflicts.contradictions, "facts"),
    _Search(Topic("said_early", "Facts said before their session"), grounding.said_early, "facts"),
    _Search(
        Topic("lasting_facts", "Lasting facts in transient sessions"),
        grounding.lasting_in_transient,
        "transient sessions",
    ),
    _Search(Topic("role_confusion", "Role confusion"), simulation.role_confusion, "sessions"),
    _Search(Topic("leaked_prompts", "Leaked prompt text"), simulation.leaked_prompts, "sessions"),
]


def audit(benchmark: Benchmark, *, language: str | None = None) -> Audit:
    """`language` is what the text should be in, where the benchmark does not say."""
    flaws: dict[Topic, list[tuple[str, Flaw]]] = defaultdict(list)
    counts: Counter[str] = Counter()
    seen: list[Trace] = []
    profiles, languages = {}, {}
    for user in benchmark:
        reading = Reading(user)
        for search in _SEARCHES:
            flaws[search.topic] += [(user.id, flaw) for flaw in search.find(reading)]
        flaws[_STRUCTURE] += [(user.id, flaw) for flaw in _broken(user, benchmark)]
        counts.update(_counts(user))
        seen += traces(reading)
        profiles[user.id], languages[user.id] = needs(user), tongues(user)

    def concluded(topic: Topic, among: str) -> Check:
        if not counts[among] and not flaws[topic]:
            return topic.skipped(f"The benchmark records no {among}.")
        return topic.of_flaws(flaws[topic], f"{counts[among]:,} {among}")

    checks = [
        *shortcuts(seen),
        variety.domain_labels(seen),
        concluded(_STRUCTURE, "sessions"),
        *(concluded(search.topic, search.among) for search in _SEARCHES),
        wrong_language(languages, language or benchmark.language),
        variety.repeated_dialogues(seen),
        variety.stock_openings(seen),
        variety.profile_diversity(profiles, seen),
    ]
    return Audit(checks=checks)


def _broken(user: User, benchmark: Benchmark) -> Iterator[Flaw]:
    for problem in problems_of(user, benchmark):
        yield Flaw([] if problem.session_id is None else [problem.session_id], problem.message, True)
    if benchmark._kind == "paper_layout":  # which lists no ungrounded facts, so its reader has set these aside
        for session in user.sessions:
            for name in session.ungrounded:
                yield Flaw([session.session_id], f"fact {name} points at no user turn", True)


def _counts(user: User) -> dict[str, int]:
    return {
        "sessions": len(user.sessions),
        "transient sessions": sum(session.memory_required is False for session in user.sessions),
        "facts": len(user.facts),
        "evidence turns": sum(fact.evidence_turn is not None for fact in user.facts),
    }
