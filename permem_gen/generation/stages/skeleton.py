"""The life skeleton: code fixes its shape and dates, and the planner outlines it and then writes its events."""

from collections.abc import Coroutine
from typing import Any

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Phase, Plan, Track
from permem_gen.core.seeds import dice
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.settings import PhaseSettings
from permem_gen.generation.stages.events import EventWriter
from permem_gen.generation.stages.facts import DistinctFacts
from permem_gen.generation.stages.outline import write_outlines
from permem_gen.generation.stages.shape import choose_tracks, shape_phase
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text


class _Voice(BaseModel):
    voice: Text


async def write_skeleton(plan: Plan, recipe: Recipe, client: Client) -> Plan:
    planner, settings = client.playing("planner"), recipe.settings
    # Drawn by the persona's text, so that twins tend to the same domains.
    tracks = choose_tracks(plan.profile, settings.plan, dice(settings.seed, plan.persona.text, "tracks"))
    # Left to itself, a model gives everyone the same voice.
    leaning = recipe.dice(plan, "voice").randrange(1_000_000)
    steps: list[Coroutine[Any, Any, Any]] = [
        planner.at("voice").fill(_Voice, "skeleton/voice", persona=plan.persona.text, draw=leaning),
        write_phase(tracks, settings.plan.before_shift, plan, recipe, planner),
    ]
    voice, phase = await together(steps)
    drawn = {track.domain for track in tracks}
    profile = [entry.model_copy(update={"use": entry.domain in drawn}) for entry in plan.profile]
    return plan.model_copy(update={"profile": profile, "voice": voice.voice, "phases": [phase]})


async def write_phase(tracks: list[Track], size: PhaseSettings, plan: Plan, recipe: Recipe, planner: Client) -> Phase:
    """The events of the phase that follows those in `plan`."""
    phase = shape_phase(tracks, size, plan, recipe.settings.plan, recipe.dice(plan, "shape", len(plan.phases)))
    phase = await write_outlines(phase, plan, recipe, planner)
    drafted = await together(
        EventWriter(chapter, plan, recipe, planner.at("events", number)).drafts(range(1, len(chapter.matters) + 1))
        for number, chapter in enumerate(phase.chapters, 1)
    )
    facts = DistinctFacts(plan.facts)
    events = [event for drafts in drafted for draft in drafts for event in draft.admitted(facts)]
    return phase.model_copy(update={"events": events, "dropped_facts": facts.dropped})
