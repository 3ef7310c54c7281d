"""In which domains this person uses an assistant, and why they need memory where code says so."""

from collections.abc import Sequence

from pydantic import BaseModel, StrictBool

from permem_gen.benchmark.formats.run.plan import Plan
from permem_gen.benchmark.schema import Domain, DomainUse, Frequency
from permem_gen.generation.recipe import Recipe
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text, Verdict, answers, numbered


class _Use(BaseModel):
    reason: Text
    use: StrictBool
    frequency: Frequency


async def write_profile(plan: Plan, recipe: Recipe, client: Client) -> Plan:
    profiler = client.playing("profiler")
    parts = await together(
        _describe(plan, batch, profiler.at(n)) for n, batch in enumerate(recipe.batches(recipe.domains))
    )
    plan = plan.model_copy(update={"profile": [entry for part in parts for entry in part]})
    if not plan.eligible:
        return plan  # a review only drops domains, so it could not help
    used = [entry for entry in plan.profile if entry.use]
    reviews = await together(
        _review(plan, batch, judge.at(n)) for judge in client.panel() for n, batch in enumerate(recipe.batches(used))
    )
    profile = [
        entry.model_copy(update={"objections": [review[entry.domain] for review in reviews if entry.domain in review]})
        for entry in plan.profile
    ]
    return plan.model_copy(update={"profile": profile})


async def _describe(plan: Plan, domains: Sequence[Domain], profiler: Client) -> list[DomainUse]:
    form = numbered("domain", [_Use] * len(domains))
    filled = await profiler.fill(
        form, "profile/describe", persona=plan.persona.text, domains=domains, long_horizon=plan.long_horizon
    )
    return [
        DomainUse(domain=domain.name, memory_required=domain.name in plan.long_horizon, **dict(use))
        for domain, use in zip(domains, answers(filled), strict=True)
    ]


async def _review(plan: Plan, entries: Sequence[DomainUse], judge: Client) -> dict[str, str]:
    """One judge's objections, by domain."""
    form = numbered("entry", [Verdict] * len(entries))
    filled = await judge.fill(form, "profile/review", persona=plan.persona.text, entries=entries)
    verdicts = zip(entries, answers(filled), strict=True)
    return {entry.domain: verdict.reason for entry, verdict in verdicts if not verdict.verdict}
