"""A life event after which one long-horizon domain turns transient, and new domains appear."""

import random

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Plan, Track
from permem_gen.benchmark.schema import DomainUse, Shift
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.facts import current
from permem_gen.generation.stages.shape import FREQUENCY_WEIGHTS, weighted_order
from permem_gen.generation.stages.skeleton import write_phase
from permem_gen.generation.stages.timeline import write_timeline
from permem_gen.llm.client import Client
from permem_gen.llm.forms import Text, narrowed


class _Shift(BaseModel):
    name: Text
    description: Text
    demoted_reason: Text
    new_long_horizon_reason: Text


async def write_shift(plan: Plan, recipe: Recipe, client: Client) -> Plan:
    if recipe.settings.variant == "static":
        return plan
    planner, before = client.playing("planner"), plan.phases[0]
    rng = recipe.dice(plan, "shift")
    demoted = rng.choice([track for track in before.tracks if track.long_horizon])
    spare = [entry for entry in plan.profile if entry.domain not in {track.domain for track in before.tracks}]
    new_long_horizon = _newcomer(spare, True, rng)
    spare.remove(new_long_horizon)
    new_transient = _newcomer(spare, False, rng) if spare and recipe.settings.plan.transient_domains > 1 else None

    draft = await planner.at("life event").fill(
        narrowed(_Shift, new_transient_reason=Text) if new_transient else _Shift,
        "shift/life_event",
        persona=plan.persona.text,
        lasting=[fact.fact for fact in current(plan.facts) if fact.type == "user_profile"],
        projects=list(dict.fromkeys(f"{e.ref.domain}: {e.project_title}" for e in plan.events if e.project_title)),
        month=plan.month_name(before.last_month + 1),
        demoted=demoted.domain,
        new_long_horizon=new_long_horizon.domain,
        new_transient=new_transient.domain if new_transient else "",
    )
    shift = Shift(
        name=draft.name,
        description=draft.description,
        month=before.last_month + 1,
        first_session=len(before.timeline) + 1,
        demoted_domain=demoted.domain,
        new_long_horizon_domain=new_long_horizon.domain,
        new_transient_domain=new_transient.domain if new_transient else None,
    )
    reasons = dict(draft)
    long_horizon = [track for track in before.tracks if track.long_horizon and track != demoted]
    long_horizon.append(_track(new_long_horizon, True, draft.new_long_horizon_reason))
    transient = [demoted.model_copy(update={"long_horizon": False, "reason": draft.demoted_reason})]
    transient += [_track(new_transient, False, reasons["new_transient_reason"])] if new_transient else []
    transient += [track for track in before.tracks if not track.long_horizon]
    tracks = long_horizon + transient[: recipe.settings.plan.transient_domains]

    plan = plan.model_copy(update={"shift": shift})
    after = await write_phase(tracks, recipe.settings.plan.after_shift, plan, recipe, planner.at("skeleton"))
    return await write_timeline(plan.model_copy(update={"phases": [before, after]}), recipe, client.at("timeline"))


def _newcomer(spare: list[DomainUse], long_horizon: bool, rng: random.Random) -> DomainUse:
    """A domain that the profile already leans to for this part, or failing that any other."""
    fitting = [entry for entry in spare if entry.accepted and entry.memory_required == long_horizon] or spare
    return weighted_order(fitting, [FREQUENCY_WEIGHTS[entry.frequency] for entry in fitting], rng)[0]


def _track(entry: DomainUse, long_horizon: bool, reason: str) -> Track:
    frequency = entry.frequency if entry.accepted else "medium"
    return Track(domain=entry.domain, frequency=frequency, long_horizon=long_horizon, reason=reason)
