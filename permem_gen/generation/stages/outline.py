"""One outline of a stretch of the person's life, which every project and transient event is then written from."""

from typing import Any

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Chapter, Matter, Phase, Plan
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.facts import lasting_facts
from permem_gen.llm.client import Client
from permem_gen.llm.forms import Text, list_of, narrowed


class _Outline(BaseModel):
    life: Text


class _MatterOutline(BaseModel):
    outline: Text


async def write_outlines(phase: Phase, plan: Plan, recipe: Recipe, planner: Client) -> Phase:
    """Each chapter follows from the one before. A small model cannot hold an outline, and goes without."""
    if recipe.settings.aids.small_prompts:
        chapters = [chapter.model_copy(update={"anchors": []}) for chapter in phase.chapters]
        return phase.model_copy(update={"chapters": chapters})
    before = next((chapter for earlier in reversed(plan.phases) for chapter in reversed(earlier.chapters)), None)
    chapters = []
    for number, chapter in enumerate(phase.chapters, 1):
        before = await _outlined(chapter, before, plan, planner.at("outline", number))
        chapters.append(before)
    return phase.model_copy(update={"chapters": chapters})


async def _outlined(chapter: Chapter, before: Chapter | None, plan: Plan, planner: Client) -> Chapter:
    numbers = {event.ref: n for n, matter in enumerate(chapter.matters, 1) for event in matter.events}
    fields = {f"life_event_{n}": Text for n, _ in enumerate(chapter.anchors, 1)}
    fields |= {f"matter_{n}": _form(matter) for n, matter in enumerate(chapter.matters, 1)}
    filled = await planner.fill(
        narrowed(_Outline, **fields),
        "skeleton/outline",
        persona=plan.persona.text,
        begins=plan.month_name(1),
        before=before,
        lasting=lasting_facts(plan.facts),
        shift=plan.shifts[-1] if plan.shift else None,
        shift_month=plan.month_name(plan.shifts[-1].month) if plan.shift else "",
        tracks=list(dict.fromkeys(matter.track for matter in chapter.matters)),
        anchors=[(plan.month_name(a.month), sorted(numbers[ref] for ref in a.events)) for a in chapter.anchors],
        matters=chapter.matters,
    )
    parts = dict(filled)
    return Chapter(
        life=filled.life,
        matters=[m.model_copy(update=_written(parts[f"matter_{n}"])) for n, m in enumerate(chapter.matters, 1)],
        anchors=[a.model_copy(update={"text": parts[f"life_event_{n}"]}) for n, a in enumerate(chapter.anchors, 1)],
    )


def _form(matter: Matter) -> Any:
    return narrowed(_MatterOutline, traits=list_of(Text, matter.lasting_facts)) if matter.lasting_facts else Text


def _written(answer: str | _MatterOutline) -> dict[str, Any]:
    return {"outline": answer} if isinstance(answer, str) else dict(answer)
