"""A judge reads the events in order, what it faults is written again, and the phase is put on the timeline."""

import random

from pydantic import BaseModel, StrictBool

from permem_gen.benchmark.formats.run.plan import Chapter, Event, EventShape, Phase, Plan, Point, Slot
from permem_gen.benchmark.schema import EventRef
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.events import Draft, EventWriter
from permem_gen.generation.stages.facts import DistinctFacts, lasting_facts
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text, answers, integer, list_of, narrowed

_MOST_FAULTS = 8


class _Fault(BaseModel):
    problem: Text


async def write_timeline(plan: Plan, recipe: Recipe, client: Client) -> Plan:
    """Finish the plan's last phase."""
    *earlier, phase = plan.phases
    before = plan.model_copy(update={"phases": earlier})
    events, repaired, dropped = {event.ref: event for event in phase.events}, 0, phase.dropped_facts
    for attempt in range(0 if recipe.settings.aids.small_prompts else recipe.settings.plan.repairs):
        rewritten = await together(
            _rewritten(chapter, events, before, recipe, client.at(number, attempt))
            for number, chapter in enumerate(phase.chapters, 1)
        )
        if not (drafts := [draft for own in rewritten for draft in own]):
            break
        for shape in (shape for draft in drafts for shape in draft.matter.events):
            del events[shape.ref]
            repaired += 1
        facts = DistinctFacts([*before.facts, *(fact for event in events.values() for fact in event.facts)])
        events |= {event.ref: event for draft in drafts for event in draft.admitted(facts)}
        dropped += facts.dropped

    shapes = [shape for chapter in phase.chapters for matter in chapter.matters for shape in matter.events]
    shapes.sort(key=lambda shape: shape.date)
    ordered = [events[shape.ref] for shape in shapes]
    ordered = _with_requests_to_forget(
        ordered, recipe.settings.plan.forget_requests, recipe.dice(plan, "forget", len(earlier))
    )
    scheduled = {"events": ordered, "timeline": _slots(shapes, phase), "repaired_events": repaired}
    return plan.model_copy(update={"phases": [*earlier, Phase(**dict(phase) | scheduled | {"dropped_facts": dropped})]})


async def _rewritten(
    chapter: Chapter, events: dict[EventRef, Event], plan: Plan, recipe: Recipe, client: Client
) -> list[Draft]:
    """New drafts of the matters that the first judge faults."""
    written = {n: [events[shape.ref] for shape in matter.events] for n, matter in enumerate(chapter.matters, 1)}
    chats = [(n, shape, events[shape.ref]) for n, matter in enumerate(chapter.matters, 1) for shape in matter.events]
    fault = narrowed(_Fault, matter=integer(1, len(written)))
    review = await client.playing("judge").fill(
        narrowed(BaseModel, faults=list_of(fault, 0, _MOST_FAULTS), verdict=StrictBool),
        "timeline/review",
        persona=plan.persona.text,
        shift=plan.shifts[-1] if plan.shift else None,
        known=lasting_facts(plan.facts),
        chapter=chapter,
        chats=sorted(chats, key=lambda chat: chat[1].date),
    )
    found, passed = answers(review)
    faults: dict[int, str] = {}
    for each in [] if passed else found:
        faults[each.matter] = f"{faults.get(each.matter, '')} {each.problem}".strip()
    return await EventWriter(chapter, plan, recipe, client.playing("planner"), faults, written).drafts(sorted(faults))


def _with_requests_to_forget(events: list[Event], count: int, rng: random.Random) -> list[Event]:
    """Each comes in a session of either label, some while after the lasting fact that it is about."""
    lasting = [
        (at, fact) for at, event in enumerate(events[:-1]) for fact in event.facts if fact.type == "user_profile"
    ]
    events = list(events)
    for at, fact in rng.sample(lasting, min(count, len(lasting))):
        later = rng.randrange(at + 1, len(events))
        points = [*events[later].points, Point(text=fact.fact, forgets=fact.id)]
        events[later] = events[later].model_copy(update={"points": points})
    return events


def _slots(shapes: list[EventShape], phase: Phase) -> list[Slot]:
    anchors = {ref: anchor for chapter in phase.chapters for anchor in chapter.anchors for ref in anchor.events}
    return [
        Slot(
            event=shape.ref,
            month=shape.month,
            date=shape.date,
            anchor_life_event=anchor.text if (anchor := anchors.get(shape.ref)) else None,
            links=[ref for ref in anchor.events if ref != shape.ref] if anchor else [],
        )
        for shape in shapes
    ]
