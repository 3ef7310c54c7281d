"""Writes the events of a chapter's matters, side by side, with the points that the user will bring up in each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from permem_gen.benchmark.formats.run.plan import Change, Chapter, Event, EventShape, Matter, Plan, Point
from permem_gen.benchmark.schema import Fact
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.facts import DistinctFacts, lasting_facts
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text, answers, list_of, narrowed, numbered

_EARLIER_SHOWN = 12


class _Fact(BaseModel):
    fact: Text
    probing_question: Text
    answer: Text


class _NewAnswer(BaseModel):
    """It has no question of its own: answering the old one anew is what makes it supersede."""

    fact: Text
    answer: Text


class _Spoken(BaseModel):
    said: Text


class _SpokenFact(_Fact, _Spoken):
    """`said` comes first: a small model strays less when the rest only restates it."""


class _SpokenNewAnswer(_NewAnswer, _Spoken):
    pass


class _Event(BaseModel):
    title: Text
    description: Text


class _Project(BaseModel):
    title: Text


@dataclass(frozen=True)
class Draft:
    """A matter as the model wrote it."""

    matter: Matter
    events: list[Any]
    project_title: str = ""

    def admitted(self, facts: DistinctFacts) -> Iterator[Event]:
        """Its events, less any fact that the user already has."""
        changeable: dict[Change, Fact | None] = {}
        for number, (shape, draft) in enumerate(zip(self.matter.events, self.events, strict=True), 1):
            points: list[Point | None] = [Point(text=text) for text in getattr(draft, "details", [])]
            points += [Point(text=text, said=text) for text in getattr(draft, "said", [])]
            for kind in shape.facts:
                added = [facts.add(fact, kind, aside=not self.project_title) for fact in getattr(draft, kind)]
                changeable[Change(event=number, type=kind)] = added[0].fact if added[0] else None
                points += added
            if shape.change and (old := changeable[shape.change]):
                points.append(facts.add(draft.change, old.type, replaces=old))
            yield Event(
                ref=shape.ref,
                project_title=self.project_title,
                title=draft.title,
                description=draft.description,
                points=[point for point in points if point],
                window=(shape.month, shape.month),
            )


@dataclass(frozen=True)
class EventWriter:
    """Matters are named by their number in the chapter, from 1."""

    chapter: Chapter
    plan: Plan
    """As it was before this phase."""
    recipe: Recipe
    planner: Client
    faults: Mapping[int, str] = field(default_factory=dict)
    """In a repair, what a judge held against each matter."""
    written: Mapping[int, list[Event]] = field(default_factory=dict)
    """In a repair, the chapter as it stands."""

    async def drafts(self, numbers: Sequence[int]) -> list[Draft]:
        one_offs: dict[str, list[int]] = {}
        steps = []
        for number in numbers:
            if (track := self._matter(number).track).long_horizon:
                steps.append(self._project(number))
            else:
                one_offs.setdefault(track.domain, []).append(number)
        steps += [self._one_offs(batch) for own in one_offs.values() for batch in self.recipe.batches(own)]
        return [draft for drafts in await together(steps) for draft in drafts]

    async def _project(self, number: int) -> list[Draft]:
        matter = self._matter(number)
        forms = {f"event_{n}": self._form(event) for n, event in enumerate(matter.events, 1)}
        filled = await self.planner.at(number).fill(
            narrowed(_Project, **forms),
            "skeleton/project",
            **self._context([number]),
            earlier=self._earlier(matter),
            events=matter.events,
            begins=self.plan.month_name(matter.events[0].month),
            ends=self.plan.month_name(matter.events[-1].month),
        )
        return [Draft(matter, [getattr(filled, name) for name in forms], filled.title)]

    async def _one_offs(self, numbers: Sequence[int]) -> list[Draft]:
        matters = [self._matter(number) for number in numbers]
        events = [matter.events[0] for matter in matters]
        filled = await self.planner.at(numbers[0]).fill(
            numbered("event", map(self._form, events)),
            "skeleton/transient",
            **self._context(numbers),
            earlier=[event.title for event in self._earlier(matters[0])],
            events=events,
        )
        return [Draft(matter, [draft]) for matter, draft in zip(matters, answers(filled), strict=True)]

    def _context(self, numbers: Sequence[int]) -> dict[str, Any]:
        track, known = self._matter(numbers[0]).track, lasting_facts(self.plan.facts)
        return {
            "persona": self.plan.persona.text,
            "shift": self.plan.shifts[-1] if self.plan.shift else None,
            "known": known,
            "lasting": known,  # its name in the transient prompt
            "chapter": self.chapter,
            "numbers": numbers,
            "domain": self.recipe.domain(track.domain),
            "reason": track.reason,
            "faults": {number: self.faults[number] for number in numbers if number in self.faults},
            "written": self.written,
        }

    def _earlier(self, matter: Matter) -> list[Event]:
        return [event for event in self.plan.events if event.ref.domain == matter.track.domain][-_EARLIER_SHOWN:]

    def _matter(self, number: int) -> Matter:
        return self.chapter.matters[number - 1]

    def _form(self, shape: EventShape) -> type[_Event]:
        spoken = self.recipe.settings.aids.started_turns
        fact, change = (_SpokenFact, _SpokenNewAnswer) if spoken else (_Fact, _NewAnswer)
        fields: dict[str, Any] = (
            {"said" if spoken else "details": list_of(Text, shape.details)} if shape.details else {}
        )
        fields |= {kind: list_of(fact, count) for kind, count in shape.facts.items()}
        return narrowed(_Event, **fields, **({"change": change} if shape.change else {}))
