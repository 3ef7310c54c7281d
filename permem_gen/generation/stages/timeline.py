"""When each event takes place, and the life events that tie domains together."""

import calendar
import random
from collections import defaultdict
from itertools import groupby

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Event, Phase, Plan, Slot
from permem_gen.benchmark.schema import EventRef
from permem_gen.generation.recipe import Recipe
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text, answers, integer, list_of, narrowed, numbered, one_of


class _Anchor(BaseModel):
    life_event: Text


async def write_timeline(plan: Plan, recipe: Recipe, client: Client) -> Plan:
    """Schedule the plan's last phase."""
    planner, phase = client.playing("planner"), plan.phases[-1]
    by_domain: dict[str, list[Event]] = defaultdict(list)
    for event in phase.events:
        by_domain[event.ref.domain].append(event)
    proposals = await together(_months(events, plan, planner.at(domain)) for domain, events in by_domain.items())

    rng = recipe.dice(plan, "timeline", phase.first_month)
    moments: dict[EventRef, float] = {}
    repaired = 0
    for events, proposed in zip(by_domain.values(), proposals, strict=True):
        # Sorting puts a domain's events in order. Days are drawn alike for both labels, so a month has no pattern.
        in_order = sorted(month + rng.random() for month in proposed)
        moments |= {event.ref: moment for event, moment in zip(events, in_order, strict=True)}
        repaired += sum(int(moment) != month for moment, month in zip(in_order, proposed, strict=True))
    timeline = [_slot(ref, moments[ref], plan) for ref in sorted(moments, key=moments.__getitem__)]
    timeline = await _with_anchors(timeline, plan, recipe, planner, rng)
    scheduled = Phase(**dict(phase) | {"timeline": timeline, "repaired_events": repaired})
    return plan.model_copy(update={"phases": [*plan.phases[:-1], scheduled]})


async def _months(events: list[Event], plan: Plan, planner: Client) -> list[int]:
    """A month for each event of one domain, inside its window but not yet in order."""
    if events[0].ref.project_id is None:
        return [event.window[0] for event in events]
    projects = [list(steps) for _, steps in groupby(events, key=lambda event: event.ref.project_id)]
    form = numbered("project", [list_of(integer(*steps[0].window), len(steps)) for steps in projects])
    months = {month: plan.month_name(month) for month in range(events[0].window[0], events[-1].window[1] + 1)}
    filled = await planner.fill(form, "timeline/schedule", months=months, projects=projects)
    return [month for project in answers(filled) for month in project]


def _slot(event: EventRef, moment: float, plan: Plan) -> Slot:
    first = plan.first_day(int(moment))
    days = calendar.monthrange(first.year, first.month)[1]
    return Slot(event=event, month=int(moment), date=first.replace(day=1 + int(moment % 1 * days)))


async def _with_anchors(
    timeline: list[Slot], plan: Plan, recipe: Recipe, planner: Client, rng: random.Random
) -> list[Slot]:
    """Have the model name life events that set off project sessions, in months where several domains meet."""
    phase, events = plan.phases[-1], {event.ref: event for event in plan.events}
    by_month: dict[int, list[Event]] = defaultdict(list)
    for slot in timeline:
        if slot.event.project_id is not None:
            by_month[slot.month].append(events[slot.event])
    months = rng.sample(list(by_month), len(by_month))
    months.sort(key=lambda month: len({event.ref.domain for event in by_month[month]}) == 1)
    count = (phase.last_month - phase.first_month + 1) // recipe.settings.plan.months_per_anchor

    slots = {slot.event: slot for slot in timeline}
    named = [slot.anchor_life_event for slot, _ in plan.schedule() if slot.anchor_life_event]
    for month in sorted(months[:count]):
        life_event, group = await _anchor(by_month[month], month, named, plan, planner.at("anchor", month))
        named.append(life_event)
        for ref in group:
            links = [other for other in group if other.domain != ref.domain]
            slots[ref] = slots[ref].model_copy(update={"anchor_life_event": life_event, "links": links})
    return list(slots.values())


async def _anchor(
    events: list[Event], month: int, named: list[str], plan: Plan, planner: Client
) -> tuple[str, list[EventRef]]:
    first = events[0]
    others = {str(n): event for n, event in enumerate((e for e in events if e.ref.domain != first.ref.domain), 1)}
    filled = await planner.fill(
        narrowed(_Anchor, also=list_of(one_of(others), 1, min(2, len(others)))) if others else _Anchor,
        "timeline/anchor",
        persona=plan.persona.text,
        shift=plan.shift,
        named=list(dict.fromkeys(named)),
        month=plan.month_name(month),
        first=first,
        others=others,
    )
    chosen = getattr(filled, "also", [])
    return filled.life_event, [first.ref, *(event.ref for number, event in others.items() if number in chosen)]
