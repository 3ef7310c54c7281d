"""What the user simulator knows going into each session. It comes from the plan, so sessions can run in parallel."""

from dataclasses import dataclass

from permem_gen.benchmark.formats.run.plan import Event, Plan, Point, Slot
from permem_gen.benchmark.schema import Fact, Shift
from permem_gen.generation.recipe import Recipe


@dataclass(frozen=True)
class Cue:
    """A point, and the user message (from 1) that should bring it up."""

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
    """The facts that hold when the session begins."""
    earlier_steps: list[str]
    shift: Shift | None
    draw: int
    """A random number, with which the prompt varies the way sessions open."""


def set_scenes(plan: Plan, recipe: Recipe) -> list[Scene]:
    schedule, lengths = plan.schedule(), recipe.settings.dialogue
    last_event = {(event.ref.domain, event.ref.project_id): event.ref for _, event in schedule}
    projects: dict[tuple[str, int | None], list[Event]] = {}
    held: dict[str, Fact] = {}
    scenes = []
    for session_id, (slot, event) in enumerate(schedule, 1):
        rng = recipe.dice(plan, "scene", session_id)
        transient = event.ref.project_id is None
        exchanges = rng.randint(*((transient and lengths.transient_exchanges) or lengths.exchanges))
        project = (event.ref.domain, event.ref.project_id)
        steps = [] if transient else projects.setdefault(project, [])
        # Points wait until the user has had a reply, and spread out over the messages that are left.
        later = range(min(2, exchanges), exchanges + 1)
        messages = rng.sample(later, len(later))
        cues = [
            Cue(messages[index % len(messages)], point, held[old].fact if (old := _superseded_by(point)) else None)
            for index, point in enumerate(event.points)
        ]
        scenes.append(
            Scene(
                session_id=session_id,
                slot=slot,
                event=event,
                exchanges=exchanges,
                cues=sorted(cues, key=lambda cue: cue.message),
                known=list(held.values()),
                earlier_steps=[step.title for step in steps],
                shift=plan.shift if plan.shift and session_id >= plan.shift.first_session else None,
                draw=rng.randrange(1_000_000),
            )
        )
        steps.append(event)
        ended = {fact.supersedes for fact in event.facts}
        if event.ref == last_event[project]:
            ended |= {fact.id for step in steps for fact in step.facts if fact.type == "ongoing_state"}
        held = {fact.id: fact for fact in [*held.values(), *event.facts] if fact.id not in ended}
    return scenes


def _superseded_by(point: Point) -> str | None:
    return point.fact.supersedes if point.fact else None
