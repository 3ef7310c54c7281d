"""About how many calls one user takes, from the settings alone."""

from math import ceil
from statistics import mean

from permem_gen.benchmark.formats.run.plan import Stage
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.settings import PhaseSettings, PlanSettings
from permem_gen.generation.stages.shape import WEEKS_PER_MONTH


def calls_per_user(recipe: Recipe) -> dict[Stage, float]:
    settings = recipe.settings
    plan, lengths, batch = settings.plan, settings.dialogue, settings.aids.items_per_call
    judges, domains = len(settings.roles.judges), len(recipe.domains)
    phases = [plan.before_shift, plan.after_shift][: 1 + (settings.variant == "dynamic")]
    skeletons, timelines, dialogues = [], [], 0.0
    for phase in phases:
        long_horizon, transient = _sessions(phase, plan)
        projects = long_horizon / mean(plan.events_per_project.medium)
        skeletons.append(projects + max(plan.transient_domains, transient / batch))
        timelines.append(plan.long_horizon_domains + mean(phase.months) // plan.months_per_anchor)
        dialogues += long_horizon * (2 * mean(lengths.exchanges) + 1)
        dialogues += transient * 2 * mean(lengths.transient_exchanges or lengths.exchanges)
    return {
        "profile": ceil(domains / batch) + judges * ceil(0.7 * domains / batch),
        "skeleton": 1 + skeletons[0],
        "timeline": timelines[0],
        "shift": sum(skeletons[1:] + timelines[1:]),
        "dialogues": dialogues,
        "quality": judges * (2 + settings.quality.dialogues_per_user),
    }


def _sessions(phase: PhaseSettings, plan: PlanSettings) -> tuple[float, float]:
    """Long-horizon and transient sessions; where frequencies decide, as if all were medium."""
    if phase.sessions != "by_frequency":
        return mean(phase.sessions) * plan.long_horizon_share, mean(phase.sessions) * (1 - plan.long_horizon_share)
    weeks = mean(phase.months) * WEEKS_PER_MONTH
    return (
        plan.long_horizon_domains * phase.projects.medium * mean(plan.events_per_project.medium),
        plan.transient_domains * weeks / plan.weeks_between_transient.medium,
    )
