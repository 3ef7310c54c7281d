"""What `gate` or `evaluate` was asked for, and the order in which its users are scored."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from permem_gen.benchmark.dataset import Benchmark, require_sessions
from permem_gen.benchmark.language import speaks_english
from permem_gen.benchmark.loading import Source, load
from permem_gen.benchmark.schema import User
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.jobs.engine import Engine
from permem_gen.llm.ledger import Meter
from permem_gen.scoring.lineup import Lineup, line_up
from permem_gen.scoring.settings import score_settings
from permem_gen.scoring.soft import OPTIONS
from permem_gen.scoring.user_scores import Scored, score_user


@dataclass(frozen=True)
class Task:
    benchmark: Benchmark
    user_ids: list[str]
    lineup: Lineup
    notes: list[str]

    async def run(self, engine: Engine, take: Callable[[Scored], None]) -> None:
        """Users overlap only if there is something to wait for, and are taken in order."""
        settings = self.lineup.settings
        waits = self.lineup.roles or self.lineup != self.lineup.built_in_only() or settings.engine == "ray"
        at_once = len(self.user_ids) if settings.in_waves else settings.concurrency if waits else 1
        window: deque[asyncio.Task[Scored]] = deque()
        try:
            async with asyncio.TaskGroup() as group:
                for rank, user in enumerate(self.user_ids):
                    work = partial(score_user, self.benchmark[user], self._stranger_to(rank), self.lineup)
                    window.append(group.create_task(engine.run(user, rank, work)))
                    while len(window) >= at_once or (window and user == self.user_ids[-1]):
                        take(await window.popleft())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _stranger_to(self, rank: int) -> User | None:
        """Whose soft memory is the shuffled control: the next user's."""
        if not self.lineup.soft:
            return None
        queue = [*self.user_ids[rank + 1 :], *self.user_ids, *self.benchmark.user_ids]
        return self.benchmark[next(user for user in queue if user != self.user_ids[rank])]

    def outlook(self, meter: Meter, done: int) -> tuple[str, float | None]:
        replies = [meter.replies_by_user[user] for user in self.user_ids]
        left = max(0, sum(replies[:done]) / done * len(replies) - sum(replies)) if done else None
        return f"{done}/{len(replies)} users", left


def read_task(
    bench: Source, config: str | os.PathLike[str] | None, flags: dict[str, Any], *, with_memories: bool
) -> Task:
    settings = score_settings(typed_path(config) if config else None, flags)
    benchmark = load(bench, cutoffs=settings.cutoffs)
    require_sessions(benchmark)
    lineup = line_up(settings, with_memories=with_memories)
    if lineup.snapshots and settings.engine == "ray":
        raise InputError("Snapshots are read from this machine's disk, so leave out --engine ray.")
    user_ids = [user for user in benchmark.user_ids if not with_memories or lineup.memories_for(user)]
    if not user_ids:
        raise InputError(f"{benchmark.name} and the snapshots share no user. Folders must be named by the users' ids.")
    user_ids, cautions = _unseen(lineup, benchmark, user_ids)
    lineup, notes = _fitted_to(lineup, benchmark, benchmark[user_ids[0]])
    return Task(benchmark, user_ids[: settings.users], lineup, cautions + notes)


def _unseen(lineup: Lineup, benchmark: Benchmark, user_ids: list[str]) -> tuple[list[str], list[str]]:
    """A user whom any system has learned from is left out for all, so that the means are over the same users."""
    notes = []
    for part in lineup.trained:
        unseen = [user for user in user_ids if not part.has_learned_from(benchmark[user])]
        if not unseen:
            raise InputError(
                f"{part.name} has learned from every user that could be scored here. Score it on other users, or "
                "train it with cross_fit = true."
            )
        if seen := len(user_ids) - len(unseen):
            notes.append(f"{part.name} has learned from {seen} of these users, so nothing is scored on them.")
        notes += part.declares("cautions", [])
        user_ids = unseen
    return user_ids, notes


def _fitted_to(lineup: Lineup, benchmark: Benchmark, user: User) -> tuple[Lineup, list[str]]:
    """Check the lineup against the benchmark's first user, and say what limits the scores."""
    settings, notes = lineup.settings, []
    if all(session.memory_required is None for session in user.sessions):
        notes.append(f"{benchmark.name} has no gate labels, so gates get decisions but no F1, FNR or FPR.")
        if "gate" not in settings.model_fields_set:
            lineup = line_up(settings.model_copy(update={"gate": ["universal"]}), with_memories=bool(lineup.memories))
    elif user.shift is None and benchmark.language is None and not settings.cutoffs:
        if settings.variant == "static":
            raise InputError(f"{benchmark.name} does not say where its shift is. Give --cutoffs, or no --variant.")
        notes.append(f"{benchmark.name} does not say where its shift is, if it has one. --cutoffs tells it.")
    for memory in lineup.soft:
        if len(benchmark) < 2:
            raise InputError(f"{memory.name}'s shuffled control is another user's memory, so it needs two users.")
        notes.append(
            f"{memory.name} has no entries to judge. Its budget is its {memory.declares('soft_vectors')} vectors, and "
            f"its probe accuracy is a choice among {OPTIONS} answers, which is not comparable with --probe's."
        )
    if benchmark.unfinished:
        notes.append(f"{benchmark.name} is unfinished ({benchmark.unfinished}). Only what is there is scored.")
    declared_english = (benchmark.language or "en").lower().startswith("en")
    if lineup.english_only and not (declared_english and speaks_english(user)):
        notes.append(
            f"English-only: {', '.join(lineup.english_only)}. {benchmark.name} does not seem to be in English, so "
            "those scores mean little. Use --judge llm with a multilingual --embedder, and a prompted gate."
        )
    return lineup, notes
