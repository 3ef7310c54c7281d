"""Takes the first eligible personas through the graph, a few at a time, and saves each as it ends."""

import asyncio
import itertools
from collections.abc import Iterable
from functools import partial

from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.benchmark.formats.run.plan import STAGES, Stage, UserProgress
from permem_gen.benchmark.schema import Persona
from permem_gen.generation.call_counts import calls_per_user
from permem_gen.generation.graph import generate_user
from permem_gen.generation.recipe import Recipe
from permem_gen.jobs.engine import Engine
from permem_gen.llm.client import together

_CALLS_IN_FLIGHT_PER_USER = 3


class Cohort:
    def __init__(self, folder: RunFolder, recipe: Recipe, engine: Engine, until: Stage) -> None:
        self._folder, self._recipe, self._engine, self._until = folder, recipe, engine, until
        self._open_seats = 0
        self._active: dict[str, float] = {}
        self._calls = calls_per_user(recipe)
        self._ranks = itertools.count()
        self._drawing = asyncio.Lock()
        self.complete = self.failed = 0

    async def run(self, personas: Iterable[Persona], users: int) -> None:
        queue, settings = iter(personas), self._recipe.settings
        self._open_seats = users

        async def fill_seats() -> None:
            while self._open_seats:
                self._open_seats -= 1
                async with self._drawing:
                    persona = await asyncio.to_thread(next, queue, None)  # the Hub's personas are fetched as drawn
                if persona is None:
                    return
                progress = await self._advance(persona)
                if progress.passed_over:
                    self._open_seats += 1
                elif progress.reached(self._until):
                    self.complete += 1
                else:
                    self.failed += 1

        at_once = users if settings.in_waves else max(2, settings.concurrency // _CALLS_IN_FLIGHT_PER_USER)
        await together(fill_seats() for _ in range(min(users, at_once)))

    def outlook(self) -> tuple[str, float]:
        """What is done, in words, and about how many replies are still needed."""
        replies = self._engine.meter.replies_by_user
        left = sum(max(expected - replies[user], 1) for user, expected in self._active.items())
        left += self._open_seats * self._calls_after(None)
        return f"{self.complete}/{self._recipe.settings.users} users", left

    async def _advance(self, persona: Persona) -> UserProgress:
        saved = self._folder.progress(persona.id)
        progress = (
            saved if saved and saved.plan.persona == persona else UserProgress(plan=self._recipe.blank_plan(persona))
        )
        if progress.passed_over or progress.reached(self._until):
            return progress
        if saved and saved.passed_over:
            self._folder.forget(persona.id)
        self._active[persona.id] = self._calls_after(progress.stage)
        sessions = self._folder.sessions(persona.id) if progress.reached("shift") else []
        work = partial(generate_user, progress, sessions, self._recipe, self._until)
        progress, sessions, ratings = await self._engine.run(persona.id, next(self._ranks), work)
        self._folder.save(progress, sessions, ratings)
        del self._active[persona.id]
        return progress

    def _calls_after(self, done: Stage | None) -> float:
        stages = STAGES[STAGES.index(done) + 1 if done else 0 : STAGES.index(self._until) + 1]
        return sum(self._calls[stage] for stage in stages)
