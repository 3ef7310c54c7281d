"""What `gate` or `evaluate` was asked for, and the order in which its users are scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.language import speaks_english
from permem_gen.benchmark.loading import Source, load_sessions
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.selection import scored_part
from permem_gen.benchmark.splits import group_by_user
from permem_gen.core.decoding import PathLike
from permem_gen.core.errors import InputError
from permem_gen.jobs.engine import Engine, in_order
from permem_gen.scoring.gates.small import FITTED_ON, SmallGate
from permem_gen.scoring.plugins.naming import Choice
from permem_gen.scoring.settings import score_settings
from permem_gen.scoring.soft import OPTIONS
from permem_gen.scoring.systems import ScoredSystems, find_systems
from permem_gen.scoring.user_scores import Scored, score_user


@dataclass(frozen=True)
class ScoringInputs:
    benchmark: Benchmark
    user_ids: list[str]
    systems: ScoredSystems
    notes: list[str]

    async def run(self, engine: Engine, take: Callable[[Scored], None]) -> None:
        """Users overlap only if there is something to wait for, and are taken in order."""
        waits = self.systems.roles or self.systems != self.systems.built_in_only()
        steps = (
            engine.run(user, rank, partial(score_user, self.benchmark[user], self._stranger_to(rank), self.systems))
            for rank, user in enumerate(self.user_ids)
        )
        await in_order(steps, engine.users_at_once(self.systems.settings.concurrency if waits else 1), take)

    def scored_users(self) -> Iterator[User]:
        settings = self.systems.settings
        return (scored_part(self.benchmark[user], settings.variant, settings.sessions) for user in self.user_ids)

    def _stranger_to(self, rank: int) -> User | None:
        """Whose soft memory is the shuffled control: the next user's, passing over a twin if there is anybody else."""
        if not self.systems.soft:
            return None
        own, queue = self.user_ids[rank], [*self.user_ids[rank + 1 :], *self.user_ids, *self.benchmark.user_ids]
        others = (user for user in queue if user != own)
        return self.benchmark[min(others, key=self._related[own].__contains__)]

    @cached_property
    def _related(self) -> dict[str, list[str]]:
        return group_by_user(self.benchmark)


def read_inputs(bench: Source, config: PathLike | None, flags: dict[str, Any], *, with_memories: bool) -> ScoringInputs:
    settings = score_settings(config, flags)
    benchmark = load_sessions(bench, settings.cutoffs)
    systems = find_systems(settings, with_memories=with_memories)
    if systems.snapshots and settings.engine == "ray":
        raise InputError("Snapshots are read from this machine's disk, so leave out --engine ray.")
    user_ids = [user for user in settings.candidates(benchmark) if not with_memories or systems.memories_for(user)]
    if not user_ids:
        raise InputError(f"{benchmark.name} and the snapshots share no user. Folders must be named by the users' ids.")
    user_ids, cautions = _unseen(systems, benchmark, user_ids)
    systems, notes = _fitted_to(systems, benchmark, benchmark[user_ids[0]])
    user_ids = user_ids[: settings.users]
    if any(issubclass(gate.cls, SmallGate) for gate in systems.gates) and (known := FITTED_ON & set(user_ids)):
        notes.append(
            f"The small gates' own thresholds were fitted on {' and '.join(sorted(known))}, which flatters them here. "
            "Use --split test or --split validation."
        )
    return ScoringInputs(benchmark, user_ids, systems, cautions + notes)


def _unseen(systems: ScoredSystems, benchmark: Benchmark, user_ids: list[str]) -> tuple[list[str], list[str]]:
    """A user whom any system has learned from is left out for all, so that the means are over the same users."""
    notes = []
    for part in systems.trained:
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


def _fitted_to(systems: ScoredSystems, benchmark: Benchmark, user: User) -> tuple[ScoredSystems, list[str]]:
    """Check the systems against the benchmark's first user, and say what limits the scores."""
    settings, notes = systems.settings, []
    if all(session.memory_required is None for session in user.sessions):
        notes.append(f"{benchmark.name} has no gate labels, so gates get decisions but no F1, FNR or FPR.")
        if "gate" not in settings.model_fields_set:
            systems = find_systems(
                settings.model_copy(update={"gate": [Choice(use="universal")]}), with_memories=bool(systems.memories)
            )
    elif user.shift is None and benchmark.language is None and not settings.cutoffs:
        if settings.variant == "static":
            raise InputError(f"{benchmark.name} does not say where its shift is. Give --cutoffs, or no --variant.")
        notes.append(f"{benchmark.name} does not say where its shift is, if it has one. --cutoffs tells it.")
    for memory in systems.soft:
        if len(benchmark) < 2:
            raise InputError(f"{memory.name}'s shuffled control is another user's memory, so it needs two users.")
        notes.append(
            f"{memory.name} has no entries to judge. Its budget is its {memory.declares('soft_vectors')} vectors, and "
            f"its probe accuracy is a choice among {OPTIONS} answers, which is not comparable with --probe's."
        )
    if benchmark.unfinished:
        notes.append(f"{benchmark.name} is unfinished ({benchmark.unfinished}). Only what is there is scored.")
    declared_english = (benchmark.language or "en").lower().startswith("en")
    if systems.english_only and not (declared_english and speaks_english(user)):
        notes.append(
            f"English-only: {', '.join(systems.english_only)}. {benchmark.name} does not seem to be in English, so "
            "those scores mean little. Use --judge llm with a multilingual --embedder, and a prompted gate."
        )
    return systems, notes
