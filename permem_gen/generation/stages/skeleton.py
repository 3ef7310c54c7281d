"""The life skeleton. Projects for long-horizon domains, and unrelated events for transient ones."""

from collections.abc import Coroutine
from typing import Any

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Event, Phase, Plan, Point, Track
from permem_gen.benchmark.schema import EventRef
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.settings import PhaseSettings
from permem_gen.generation.stages.facts import DistinctFacts, current
from permem_gen.generation.stages.projects import write_projects
from permem_gen.generation.stages.shape import TransientShape, choose_tracks, shape_phase
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text, answers, list_of, narrowed, numbered


class _Voice(BaseModel):
    voice: Text


class _TransientEvent(BaseModel):
    title: Text
    description: Text


async def write_skeleton(plan: Plan, recipe: Recipe, client: Client) -> Plan:
    planner = client.playing("planner")
    tracks = choose_tracks(plan.profile, recipe.settings.plan, recipe.dice(plan, "tracks"))
    # Left to itself, a model gives everyone the same voice.
    leaning = recipe.dice(plan, "voice").randrange(1_000_000)
    steps: list[Coroutine[Any, Any, Any]] = [
        planner.at("voice").fill(_Voice, "skeleton/voice", persona=plan.persona.text, draw=leaning),
        write_phase(tracks, recipe.settings.plan.before_shift, plan, recipe, planner),
    ]
    voice, phase = await together(steps)
    return plan.model_copy(update={"voice": voice.voice, "phases": [phase]})


async def write_phase(tracks: list[Track], size: PhaseSettings, plan: Plan, recipe: Recipe, planner: Client) -> Phase:
    """The events of the phase that follows those in `plan`."""
    first_month = plan.phases[-1].last_month + 1 if plan.phases else 1
    shape = shape_phase(tracks, first_month, size, recipe.settings.plan, recipe.dice(plan, "shape", first_month))
    facts_so_far = DistinctFacts(plan.facts)
    projects = await write_projects(shape.projects, facts_so_far, plan, recipe, planner)
    transient = await together(
        _transient_events(track, events, plan.events + projects, plan, recipe, planner)
        for track, events in shape.transient.items()
    )
    return Phase(
        first_month=first_month,
        last_month=shape.months[-1],
        tracks=tracks,
        events=projects + [event for events in transient for event in events],
        dropped_facts=facts_so_far.dropped,
    )


async def _transient_events(
    track: Track, shapes: list[TransientShape], others: list[Event], plan: Plan, recipe: Recipe, planner: Client
) -> list[Event]:
    earlier = [event for event in others if event.ref.domain == track.domain]
    first_id = 1 + sum(event.ref.project_id is None for event in earlier)
    facts = current([fact for event in others for fact in event.facts])
    spoken = recipe.settings.aids.started_turns
    field = "said" if spoken else "details"
    events: list[Event] = []
    for batch in recipe.batches(shapes):
        forms = [
            narrowed(_TransientEvent, **{field: list_of(Text, s.details)}) if s.details else _TransientEvent
            for s in batch
        ]
        filled = await planner.at(track.domain, "transient", len(events)).fill(
            numbered("event", forms),
            "skeleton/transient",
            persona=plan.persona.text,
            lasting=[fact.fact for fact in facts if fact.type == "user_profile"],
            shift=plan.shift,
            domain=recipe.domain(track.domain),
            reason=track.reason,
            earlier=[event.title for event in earlier + events],
            events=[{"month": plan.month_name(shape.month), "details": shape.details} for shape in batch],
        )
        for shape, draft in zip(batch, answers(filled), strict=True):
            events.append(
                Event(
                    ref=EventRef(domain=track.domain, project_id=None, event_id=first_id + len(events)),
                    title=draft.title,
                    description=draft.description,
                    points=[Point(text=text, said=text if spoken else "") for text in getattr(draft, field, [])],
                    window=(shape.month, shape.month),
                )
            )
    return events
