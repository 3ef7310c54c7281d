"""What is kept from one pass over the users, for the checks to conclude from."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from permem_gen.auditing.checks.outcome import Check, Flaw, Topic
from permem_gen.auditing.checks.parsed import SessionDigest, UserText, digests
from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.summary import Needs, needs

SIMULATED = "simulated sessions"
"""Only these have labels. In real chats, a speaker who sounds like the other, or who repeats things, is no flaw."""


def function(name: str) -> Any:
    return resolve_name(f"{__package__}.{name}")


class Gathered:
    def __init__(self, benchmark: Benchmark, language: str | None, searches: Iterable["UserSearch"]) -> None:
        self.language = language or benchmark.language
        self.sessions: list[SessionDigest] = []
        self.profiles: dict[str, Needs] = {}
        self.flaws: dict[str, list[tuple[str, Flaw]]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        for user in benchmark:
            parsed = UserText(user, benchmark)
            for search in searches:
                self.flaws[search.name] += [(user.id, flaw) for flaw in function(search.find)(parsed)]
            self.sessions += digests(parsed)
            self.profiles[user.id] = needs(user)
            self.counts["sessions"] += len(user.sessions)
            self.counts[SIMULATED] += sum(session.memory_required is not None for session in user.sessions)
            self.counts["transient sessions"] += sum(session.memory_required is False for session in user.sessions)
            self.counts["requests to forget"] += sum(len(session.forgets) for session in user.sessions)
            self.counts["facts"] += len(user.facts)
            self.counts["evidence turns"] += sum(fact.evidence_turn is not None for fact in user.facts)


@dataclass(frozen=True)
class UserSearch(Topic):
    """A check that needs one user at a time."""

    find: str
    """Takes the `UserText`, and yields each `Flaw`."""
    among: str
    """What it looks through, as `Gathered.counts` names it."""

    def __call__(self, gathered: Gathered) -> Check:
        count, flaws = gathered.counts[self.among], gathered.flaws[self.name]
        if not count and (not flaws or self.among == SIMULATED):
            return self.skipped(f"The benchmark records no {self.among}.")
        return self.of_flaws(flaws, f"{count:,} {self.among}")
