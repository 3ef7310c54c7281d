"""Writes projects: their events, and the reference memories that those hold."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Event, Plan
from permem_gen.benchmark.schema import EventRef, Fact
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.facts import DistinctFacts, current
from permem_gen.generation.stages.shape import Change, EventShape, ProjectShape
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text, list_of, narrowed


class _Fact(BaseModel):
    fact: Text
    probing_question: Text
    answer: Text


class _Change(BaseModel):
    """It has no question of its own: answering the old one anew is what makes it supersede."""

    fact: Text
    answer: Text


class _Spoken(BaseModel):
    said: Text


class _SpokenFact(_Fact, _Spoken):
    """`said` comes first: a small model strays less when the rest only restates it."""


class _SpokenChange(_Change, _Spoken):
    pass


class _Event(BaseModel):
    title: Text
    description: Text


class _Project(BaseModel):
    title: Text


async def write_projects(
    shapes: list[ProjectShape], facts_so_far: DistinctFacts, plan: Plan, recipe: Recipe, planner: Client
) -> list[Event]:
    """One after another, so that each is written knowing every earlier fact, and repeats or contradicts none."""
    events: list[Event] = []
    for wave in _waves(shapes, recipe.settings.aids.projects_at_once):
        earlier = plan.events + events
        drafts = await together(_draft(shape, earlier, facts_so_far, plan, recipe, planner) for shape in wave)
        for shape, draft in zip(wave, drafts, strict=True):
            events += _events(draft, shape, _next_project_id(shape, earlier), facts_so_far)
    return events


def _waves(shapes: list[ProjectShape], size: int) -> list[list[ProjectShape]]:
    """Projects of one domain never share a wave, since each follows from the last."""
    waves: list[list[ProjectShape]] = [[]]
    for shape in shapes:
        if len(waves[-1]) == size or any(other.track == shape.track for other in waves[-1]):
            waves.append([])
        waves[-1].append(shape)
    return waves


def _next_project_id(shape: ProjectShape, earlier: list[Event]) -> int:
    return 1 + max((e.ref.project_id or 0 for e in earlier if e.ref.domain == shape.track.domain), default=0)


async def _draft(
    shape: ProjectShape, earlier: list[Event], facts_so_far: DistinctFacts, plan: Plan, recipe: Recipe, planner: Client
) -> _Project:
    domain = shape.track.domain
    forms = {f"event_{n}": _event_form(event, recipe) for n, event in enumerate(shape.events, 1)}
    return await planner.at(domain, _next_project_id(shape, earlier)).fill(
        narrowed(_Project, **forms),
        "skeleton/project",
        persona=plan.persona.text,
        known=[fact.fact for fact in current(facts_so_far.facts)],
        shift=plan.shift,
        domain=recipe.domain(domain),
        reason=shape.track.reason,
        earlier=[event for event in earlier if event.ref.domain == domain],
        begins=plan.month_name(shape.window[0]),
        ends=plan.month_name(shape.window[1]),
        events=shape.events,
    )


def _event_form(shape: EventShape, recipe: Recipe) -> type[_Event]:
    fact, change = (_SpokenFact, _SpokenChange) if recipe.settings.aids.started_turns else (_Fact, _Change)
    fields: dict[str, Any] = {kind: list_of(fact, count) for kind, count in shape.facts.items()}
    return narrowed(_Event, **fields, **({"change": change} if shape.change else {}))


def _events(draft: _Project, shape: ProjectShape, project_id: int, facts_so_far: DistinctFacts) -> Iterator[Event]:
    changeable: dict[Change, Fact | None] = {}
    for number, event_shape in enumerate(shape.events, 1):
        event, points = getattr(draft, f"event_{number}"), []
        for kind in event_shape.facts:
            added = [facts_so_far.add(fact, kind) for fact in getattr(event, kind)]
            changeable[Change(number, kind)] = added[0].fact if added[0] else None
            points += added
        if event_shape.change and (old := changeable[event_shape.change]):
            points.append(facts_so_far.add(event.change, old.type, replaces=old))
        yield Event(
            ref=EventRef(domain=shape.track.domain, project_id=project_id, event_id=number),
            project_title=draft.title,
            title=event.title,
            description=event.description,
            points=[point for point in points if point],
            window=shape.window,
        )
