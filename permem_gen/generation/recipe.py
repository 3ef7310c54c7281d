"""What every stage needs besides the plan and a model."""

import datetime
import random
from collections.abc import Iterable, Iterator, Sequence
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

    def people(self, personas: Iterable[Persona]) -> Iterator[Persona]:
        """The users that these personas give, in order."""
        for persona in personas:
            if self.settings.twins:
                yield from (persona.model_copy(update={"id": f"{persona.id}-{twin}"}) for twin in "ab")
            else:
                yield persona

    def blank_plan(self, persona: Persona, number: int) -> Plan:
        """`number` is the place in `people`. Each two users have opposite labels, so no domain leans to one."""
        pair, second = divmod(number, 2)
        names = dice(self.settings.seed, "labels", pair).sample([d.name for d in self.domains], len(self.domains))
        earliest = self.settings.plan.earliest_start
        years, month = divmod(earliest.month - 1 + dice(self.settings.seed, persona.id, "start").randrange(12), 12)
        start = datetime.date(earliest.year + years, month + 1, 1)
        return Plan(persona=persona, start=start, long_horizon=sorted(names[second::2]))

    def dice(self, plan: Plan, *purpose: object) -> random.Random:
        return dice(self.settings.seed, plan.persona.id, *purpose)

    def domain(self, name: str) -> Domain:
        return next(domain for domain in self.domains if domain.name == name)

    def batches(self, items: Sequence[T]) -> Iterator[Sequence[T]]:
        size = self.settings.aids.items_per_call
        return (items[start : start + size] for start in range(0, len(items), size))
