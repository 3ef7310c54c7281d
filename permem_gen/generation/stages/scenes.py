"""What the user simulator knows going into each session. It comes from the plan, so sessions can run in parallel."""

from dataclasses import dataclass

from permem_gen.benchmark.formats.run.plan import Event, Plan, Point, Slot
from permem_gen.benchmark.schema import Fact, Shift
from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.words import word_set
from permem_gen.generation.recipe import Recipe

_MOST_KNOWN = 6


@dataclass(frozen=True)
class Cue:
    """A point, and the user message (from 1) that brings it up where the simulator cannot be left to choose."""

    message: int
    point: Point
    replaces: str | None


@dataclass(frozen=True)
class Scene:
    session_id: int
    slot: Slot
    event: Event
    exchanges: int
    cues: list[Cue]
    known: list[Fact]
    """Of the facts that hold when the session begins, those that bear on it most."""
    life: str
    earlier_steps: list[str]
    shift: Shift | None
    draw: int
    """A random number, with which the prompt varies the way sessions open and end."""


def set_scenes(plan: Plan, recipe: Recipe) -> list[Scene]:
    schedule, lengths = plan.schedule(), recipe.settings.dialogue
    last_event = {(event.ref.domain, event.ref.project_id): event.ref for _, event in schedule}
    projects: dict[tuple[str, int | None], list[Event]] = {}
    held: dict[str, Fact] = {}
    lives = {e.ref: c.life for phase in plan.phases for c in phase.chapters for m in c.matters for e in m.events}
    scenes = []
    for session_id, (slot, event) in enumerate(schedule, 1):
        rng = recipe.dice(plan, "scene", session_id)
        transient = event.ref.project_id is None
        exchanges = rng.randint(*((transient and lengths.transient_exchanges) or lengths.exchanges))
        project = (event.ref.domain, event.ref.project_id)
        steps = [] if transient else projects.setdefault(project, [])
        later = range(min(2, exchanges), exchanges + 1)
        messages = rng.sample(later, len(later))
        cues = [
            Cue(messages[index % len(messages)], point, held[old].fact if (old := _superseded_by(point)) else None)
            for index, point in enumerate(event.points)
        ]
        ended = {fact.supersedes for fact in event.facts} | {point.forgets for point in event.points}
        scenes.append(
            Scene(
                session_id=session_id,
                slot=slot,
                event=event,
                exchanges=exchanges,
                cues=sorted(cues, key=lambda cue: cue.message),
                known=_background([fact for fact in held.values() if fact.id not in ended], event, steps),
                life=lives.get(event.ref, ""),
                earlier_steps=[step.title for step in steps],
                shift=next((shift for shift in reversed(plan.shifts) if session_id >= shift.first_session), None),
                draw=rng.randrange(1_000_000),
            )
        )
        steps.append(event)
        if event.ref == last_event[project]:
            ended |= {fact.id for step in steps for fact in step.facts if fact.type == "ongoing_state"}
        held = {fact.id: fact for fact in [*held.values(), *event.facts] if fact.id not in ended}
    return scenes


def _background(held: list[Fact], event: Event, earlier_steps: list[Event]) -> list[Fact]:
    """Its project's facts, then those that share most words with it. They stay in order, which hides the label."""
    own = {fact.id for step in earlier_steps for fact in step.facts}
    topic = word_set(event.description) - FUNCTION_WORDS
    ranked = sorted(held, key=lambda fact: (fact.id in own, len(topic & word_set(fact.fact))))
    chosen = {fact.id for fact in ranked[-_MOST_KNOWN:]}
    return [fact for fact in held if fact.id in chosen]


def _superseded_by(point: Point) -> str | None:
    return point.fact.supersedes if point.fact else None
