"""Life events. After each, one long-horizon domain turns transient, and new domains appear."""

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Plan, Track
from permem_gen.benchmark.schema import Shift
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.facts import lasting_facts
from permem_gen.generation.stages.skeleton import write_phase
from permem_gen.generation.stages.timeline import write_timeline
from permem_gen.llm.client import Client
from permem_gen.llm.forms import Text, narrowed, one_of

_CHOICES = 3
_PROJECTS_SHOWN = 20


async def write_shift(plan: Plan, recipe: Recipe, client: Client) -> Plan:
    for number in range(1, recipe.settings.shifts + 1 if recipe.settings.variant == "dynamic" else 1):
        planner = client.playing("planner").at(number)
        shift, tracks = await _life_event(plan, recipe, planner.at("life event"))
        plan = plan.model_copy(update={"later_shifts": [*plan.later_shifts, shift]} if plan.shift else {"shift": shift})
        after = await write_phase(tracks, recipe.settings.plan.after_shift, plan, recipe, planner.at("skeleton"))
        plan = await write_timeline(
            plan.model_copy(update={"phases": [*plan.phases, after]}), recipe, planner.at("timeline")
        )
    return plan


async def _life_event(plan: Plan, recipe: Recipe, planner: Client) -> tuple[Shift, list[Track]]:
    """The shift, and the tracks that follow it."""
    before, rng = plan.phases[-1], recipe.dice(plan, "shift", len(plan.phases))
    demoted = rng.choice([track for track in before.tracks if track.long_horizon])
    spare = _spare_domains(plan)
    rng.shuffle(spare)
    spare.sort(key=lambda domain: domain not in plan.long_horizon)  # so that labels stay balanced over the cohort
    new_transient = spare.pop() if len(spare) > 1 and recipe.settings.plan.transient_domains > 1 else None
    choices = spare[:_CHOICES]
    fields = dict.fromkeys(["name", "description", "demoted_reason", "new_long_horizon_reason"], Text)
    fields |= {"new_transient_reason": Text} if new_transient else {}
    projects = dict.fromkeys(f"{e.ref.domain}: {e.project_title}" for e in before.events if e.project_title)
    filled = await planner.fill(
        narrowed(BaseModel, new_long_horizon_domain=one_of(choices), **fields),
        "shift/life_event",
        persona=plan.persona.text,
        life=before.chapters[-1].life if before.chapters else "",
        lasting=lasting_facts(plan.facts),
        projects=list(projects)[-_PROJECTS_SHOWN:],
        month=plan.month_name(before.last_month + 1),
        demoted=demoted.domain,
        new_long_horizon=" or ".join(choices),
        new_transient=new_transient or "",
    )
    draft = dict(filled)
    shift = Shift(
        **{name: draft[name] for name in ("name", "description", "new_long_horizon_domain")},
        month=before.last_month + 1,
        first_session=len(plan.schedule()) + 1,
        demoted_domain=demoted.domain,
        new_transient_domain=new_transient,
    )
    newcomer = shift.new_long_horizon_domain
    long_horizon = [track for track in before.tracks if track.long_horizon and track != demoted]
    long_horizon.append(
        Track(domain=newcomer, frequency="medium", long_horizon=True, reason=draft["new_long_horizon_reason"])
    )
    transient = [demoted.model_copy(update={"long_horizon": False, "reason": draft["demoted_reason"]})]
    if new_transient:
        transient.append(
            Track(domain=new_transient, frequency="medium", long_horizon=False, reason=draft["new_transient_reason"])
        )
    transient += [
        track for track in before.tracks if not track.long_horizon and track.domain not in (newcomer, new_transient)
    ]
    return shift, long_horizon + transient[: recipe.settings.plan.transient_domains]


def _spare_domains(plan: Plan) -> list[str]:
    """Those that the person has never used. Once they run out, any that is not long-horizon now."""
    used = {track.domain for phase in plan.phases for track in phase.tracks}
    long_horizon = {track.domain for track in plan.phases[-1].tracks if track.long_horizon}
    domains = [entry.domain for entry in plan.profile]
    return [name for name in domains if name not in used] or [name for name in domains if name not in long_horizon]
