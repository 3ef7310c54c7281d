"""The structure of a phase, drawn by code before a model is asked: domains, counts, fact types and dates."""

import calendar
import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean
from typing import TypeVar

from permem_gen.benchmark.formats.run.plan import Anchor, Change, Chapter, EventShape, Matter, Phase, Plan, Track
from permem_gen.benchmark.schema import DomainUse, EventRef, FactType, Frequency
from permem_gen.generation.settings import PhaseSettings, PlanSettings

T = TypeVar("T")

FREQUENCY_WEIGHTS: dict[Frequency, int] = {"high": 3, "medium": 2, "low": 1}
WEEKS_PER_MONTH = 4.33
_MOST_EVENTS_IN_A_CHAPTER = 70
_MOST_ANCHORED = 3


def choose_tracks(profile: list[DomainUse], settings: PlanSettings, rng: random.Random) -> list[Track]:
    weights = [FREQUENCY_WEIGHTS[entry.frequency] for entry in profile]
    ordered = [entry for entry in weighted_order(profile, weights, rng) if entry.accepted]

    def draw(long_horizon: bool, most: int) -> list[DomainUse]:
        return [entry for entry in ordered if entry.memory_required == long_horizon][:most]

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
    tracks: list[Track], size: PhaseSettings, plan: Plan, settings: PlanSettings, rng: random.Random
) -> Phase:
    """The phase that follows those in `plan`, with no text yet."""
    first_month = plan.phases[-1].last_month + 1 if plan.phases else 1
    months = range(first_month, first_month + rng.randint(*size.months))
    dealer = _EventDealer(plan, months, settings, rng)
    long_horizon = [track for track in tracks if track.long_horizon]
    transient = [track for track in tracks if not track.long_horizon]
    sessions = None if size.sessions == "by_frequency" else rng.randint(*size.sessions)

    counts = [getattr(size.projects, track.frequency) for track in long_horizon]
    if sessions:
        lengths = [mean(getattr(settings.events_per_project, track.frequency)) for track in long_horizon]
        unscaled = sum(count * length for count, length in zip(counts, lengths, strict=True))
        counts = _apportion(round(sum(counts) * sessions * settings.long_horizon_share / unscaled), counts)
    matters = [matter for track, n in zip(long_horizon, counts, strict=True) for matter in dealer.projects(track, n)]

    weeks = len(months) * WEEKS_PER_MONTH
    counts = [max(1, int(weeks / getattr(settings.weeks_between_transient, t.frequency))) for t in transient]
    if sessions:
        counts = _apportion(sessions - sum(len(matter.events) for matter in matters), counts)
    matters += [matter for track, n in zip(transient, counts, strict=True) for matter in dealer.one_offs(track, n)]

    matters.sort(key=lambda matter: matter.events[0].date)
    anchors = _anchors(matters, len(months) // settings.months_per_anchor, rng)
    chapters = _chapters(matters, anchors)
    return Phase(first_month=first_month, last_month=months[-1], tracks=tracks, chapters=chapters, events=[])


@dataclass(frozen=True)
class _EventDealer:
    """Dates, the number of points and ambiguity are drawn alike for both labels."""

    plan: Plan
    months: range
    settings: PlanSettings
    rng: random.Random

    def projects(self, track: Track, count: int) -> Iterator[Matter]:
        """One after another, in stretches of uneven length that cover the phase."""
        rng, settings = self.rng, self.settings
        earlier = max((e.ref.project_id or 0 for e in self.plan.events if e.ref.domain == track.domain), default=0)
        cuts = [0, *((index + rng.uniform(-0.3, 0.3)) / count for index in range(1, count)), 1]
        for project_id, (begins, ends) in enumerate(pairwise(cuts), earlier + 1):
            steps = rng.randint(*getattr(settings.events_per_project, track.frequency))
            events: list[EventShape] = []
            changeable: list[Change] = []
            for number in range(1, steps + 1):
                total = rng.randint(*settings.facts_per_event)
                lasting = sum(rng.random() < settings.profile_fact_share for _ in range(total))
                changes = changeable and rng.random() < settings.supersede_chance
                change = changeable.pop(rng.randrange(len(changeable))) if changes else None
                # A change is a point too, and takes the place of a new fact where there are several.
                ongoing = total - lasting - (1 if change and total > max(1, lasting) else 0)
                ref = EventRef(domain=track.domain, project_id=project_id, event_id=number)
                moment = begins + (ends - begins) * (number - rng.uniform(0.05, 0.95)) / steps
                events.append(self._event(ref, moment, {"ongoing_state": ongoing, "user_profile": lasting}, change))
                if ongoing:
                    changeable.append(Change(event=number))
            yield Matter(track=track, events=events)

    def one_offs(self, track: Track, count: int) -> Iterator[Matter]:
        earlier = sum(e.ref.domain == track.domain and e.ref.project_id is None for e in self.plan.events)
        for index in range(count):
            ref = EventRef(domain=track.domain, project_id=None, event_id=earlier + index + 1)
            aside = int(self.rng.random() < self.settings.aside_share)
            details = max(0, self.rng.randint(*self.settings.facts_per_event) - aside)
            event = self._event(ref, (index + self.rng.random()) / count, {"user_profile": aside}, None)
            part = self.rng.choice(["start", "middle", "middle", "end"])  # about as a project's steps fall
            yield Matter(track=track, events=[event.model_copy(update={"details": details, "part": part})])

    def _event(self, ref: EventRef, moment: float, facts: dict[FactType, int], change: Change | None) -> EventShape:
        """`moment` is the part of the phase that has passed."""
        index, part = divmod(moment * len(self.months), 1)
        first = self.plan.first_day(self.months[int(index)])
        return EventShape(
            ref=ref,
            month=self.months[int(index)],
            date=first.replace(day=1 + int(part * calendar.monthrange(first.year, first.month)[1])),
            ambiguous=self.rng.random() < self.settings.ambiguous_share,
            facts={kind: count for kind, count in facts.items() if count},
            change=change,
        )


def _anchors(matters: list[Matter], count: int, rng: random.Random) -> list[Anchor]:
    """In months where several domains meet. They link events of either label."""
    by_month: dict[int, dict[str, EventRef]] = defaultdict(dict)
    for event in (event for matter in matters for event in matter.events):
        by_month[event.month].setdefault(event.ref.domain, event.ref)
    months = [month for month, refs in by_month.items() if len(refs) > 1]
    anchors = []
    for month in sorted(rng.sample(months, min(count, len(months)))):
        refs = list(by_month[month].values())
        anchors.append(Anchor(month=month, events=rng.sample(refs, rng.randint(2, min(_MOST_ANCHORED, len(refs))))))
    return anchors


def _chapters(matters: list[Matter], anchors: list[Anchor]) -> list[Chapter]:
    """So that no prompt grows with the length of a history."""
    count = math.ceil(sum(len(matter.events) for matter in matters) / _MOST_EVENTS_IN_A_CHAPTER)
    chapters = []
    for index in range(count):
        own = matters[index * len(matters) // count : (index + 1) * len(matters) // count]
        refs = {event.ref for matter in own for event in matter.events}
        chapters.append(Chapter(matters=own, anchors=[anchor for anchor in anchors if refs >= set(anchor.events)]))
    return chapters


def _apportion(total: int, weights: list[int]) -> list[int]:
    """Split `total` in proportion to the weights, with at least one each."""
    shares = [1] * len(weights)
    for _ in range(total - len(weights)):
        shares[max(range(len(weights)), key=lambda index: weights[index] / (shares[index] + 0.5))] += 1
    return shares
