"""The structure of a phase, drawn by code before a model is asked: domains, counts, fact types and time windows."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean
from typing import TypeVar

from permem_gen.benchmark.formats.run.plan import Track
from permem_gen.benchmark.schema import DomainUse, FactType, Frequency
from permem_gen.generation.settings import PhaseSettings, PlanSettings

T = TypeVar("T")

FREQUENCY_WEIGHTS: dict[Frequency, int] = {"high": 3, "medium": 2, "low": 1}
WEEKS_PER_MONTH = 4.33


@dataclass(frozen=True)
class Change:
    """Says which earlier fact of a project an event supersedes: the first of its type in that event."""

    event: int
    type: FactType


@dataclass(frozen=True)
class EventShape:
    facts: dict[FactType, int]
    change: Change | None


@dataclass(frozen=True)
class ProjectShape:
    track: Track
    window: tuple[int, int]
    events: list[EventShape]


@dataclass(frozen=True)
class TransientShape:
    month: int
    details: int


@dataclass(frozen=True)
class PhaseShape:
    months: range
    projects: list[ProjectShape]
    transient: dict[Track, list[TransientShape]]


def choose_tracks(profile: list[DomainUse], settings: PlanSettings, rng: random.Random) -> list[Track]:
    def draw(long_horizon: bool, most: int) -> list[DomainUse]:
        entries = [entry for entry in profile if entry.accepted and entry.memory_required == long_horizon]
        return weighted_order(entries, [FREQUENCY_WEIGHTS[entry.frequency] for entry in entries], rng)[:most]

    kinds = [draw(False, settings.transient_domains), draw(True, settings.long_horizon_domains)]
    if sum(map(len, kinds)) == len(profile) > 2:
        max(kinds, key=len).pop()  # the shift needs a new domain, and this stage may not know if one will come
    return [
        Track(domain=entry.domain, frequency=entry.frequency, long_horizon=entry.memory_required, reason=entry.reason)
        for entry in kinds[1] + kinds[0]
    ]


def weighted_order(items: Sequence[T], weights: Sequence[float], rng: random.Random) -> list[T]:
    """All the items, as drawn one by one without replacement."""
    keys = [rng.expovariate(weight) for weight in weights]
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__)]


def shape_phase(
    tracks: list[Track], first_month: int, phase: PhaseSettings, settings: PlanSettings, rng: random.Random
) -> PhaseShape:
    months = range(first_month, first_month + rng.randint(*phase.months))
    long_horizon = [track for track in tracks if track.long_horizon]
    transient = [track for track in tracks if not track.long_horizon]
    project_counts = [getattr(phase.projects, track.frequency) for track in long_horizon]
    weeks = len(months) * WEEKS_PER_MONTH
    event_counts = [max(1, int(weeks / getattr(settings.weeks_between_transient, t.frequency))) for t in transient]
    if phase.sessions != "by_frequency":
        sessions = rng.randint(*phase.sessions)
        wanted = sessions * settings.long_horizon_share
        sizes = [mean(getattr(settings.events_per_project, track.frequency)) for track in long_horizon]
        unscaled = sum(count * size for count, size in zip(project_counts, sizes, strict=True))
        project_counts = _apportion(round(sum(project_counts) * wanted / unscaled), project_counts)
        event_counts = _apportion(round(sessions - wanted), event_counts)

    projects = [
        ProjectShape(track, window, _project_events(track, settings, rng))
        for track, count in zip(long_horizon, project_counts, strict=True)
        for window in _windows(count, months, rng)
    ]
    spaced = {
        track: [
            TransientShape(_month_at((index + rng.random()) / count, months), rng.randint(*settings.facts_per_event))
            for index in range(count)
        ]
        for track, count in zip(transient, event_counts, strict=True)
    }
    return PhaseShape(months, sorted(projects, key=lambda project: project.window[0]), spaced)


def _apportion(total: int, weights: list[int]) -> list[int]:
    """Split `total` in proportion to the weights, with at least one each."""
    shares = [1] * len(weights)
    for _ in range(total - len(weights)):
        shares[max(range(len(weights)), key=lambda index: weights[index] / (shares[index] + 0.5))] += 1
    return shares


def _windows(count: int, months: range, rng: random.Random) -> list[tuple[int, int]]:
    """Consecutive stretches of uneven length that cover the phase. Neighbours share a month."""
    cuts = [0, *((index + rng.uniform(-0.3, 0.3)) / count for index in range(1, count)), 1]
    return list(pairwise(_month_at(cut, months) for cut in cuts))


def _month_at(fraction: float, months: range) -> int:
    return months[min(int(fraction * len(months)), len(months) - 1)]


def _project_events(track: Track, settings: PlanSettings, rng: random.Random) -> list[EventShape]:
    events: list[EventShape] = []
    changeable: list[Change] = []
    for number in range(1, rng.randint(*getattr(settings.events_per_project, track.frequency)) + 1):
        total = rng.randint(*settings.facts_per_event)
        lasting = sum(rng.random() < settings.profile_fact_share for _ in range(total))
        counts: dict[FactType, int] = {"ongoing_state": total - lasting, "user_profile": lasting}
        changes = changeable and rng.random() < settings.supersede_chance
        change = changeable.pop(rng.randrange(len(changeable))) if changes else None
        events.append(EventShape({kind: count for kind, count in counts.items() if count}, change))
        changeable += [Change(number, kind) for kind in events[-1].facts]
    return events
