"""What every stage needs besides the plan and a model."""

import datetime
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from permem_gen.benchmark.formats.run.plan import Plan
from permem_gen.benchmark.schema import Domain, Persona
from permem_gen.core.seeds import dice
from permem_gen.generation.settings import GenerateSettings

T = TypeVar("T")


@dataclass(frozen=True)
class Recipe:
    settings: GenerateSettings
    domains: list[Domain]

    def blank_plan(self, persona: Persona) -> Plan:
        earliest = self.settings.plan.earliest_start
        years, month = divmod(earliest.month - 1 + dice(self.settings.seed, persona.id, "start").randrange(12), 12)
        return Plan(persona=persona, start=datetime.date(earliest.year + years, month + 1, 1))

    def dice(self, plan: Plan, *purpose: object) -> random.Random:
        return dice(self.settings.seed, plan.persona.id, *purpose)

    def domain(self, name: str) -> Domain:
        return next(domain for domain in self.domains if domain.name == name)

    def batches(self, items: Sequence[T]) -> Iterator[Sequence[T]]:
        size = self.settings.aids.items_per_call
        return (items[start : start + size] for start in range(0, len(items), size))
