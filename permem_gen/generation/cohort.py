"""Takes the first eligible personas through the graph, a few at a time, and saves each stage as it ends."""

import asyncio
import itertools
from collections.abc import Iterable
from functools import partial

from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.benchmark.formats.run.plan import UserProgress
from permem_gen.benchmark.schema import Persona
from permem_gen.generation.graph import generate_user
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages import STAGES, reached
from permem_gen.jobs.engine import Engine
from permem_gen.llm.client import together

_CALLS_IN_FLIGHT_PER_USER = 3


class Cohort:
    def __init__(self, folder: RunFolder, recipe: Recipe, until: str) -> None:
        self._folder, self._recipe, self._until = folder, recipe, until
        self._ranks = itertools.count()
        self.active: set[str] = set()
        self.complete: list[str] = []
        self.failed = 0

    async def run(self, engine: Engine, personas: Iterable[Persona], users: int) -> None:
        queue, drawing, open_seats = enumerate(self._recipe.people(personas)), asyncio.Lock(), users

        async def fill_seats() -> None:
            nonlocal open_seats
            while open_seats:
                open_seats -= 1
                async with drawing:
                    drawn = await asyncio.to_thread(next, queue, None)  # sampled personas are read as they are drawn
                if drawn is None:
                    return
                number, persona = drawn
                progress = await self._advance(engine, persona, number)
                if progress.passed_over:
                    open_seats += 1
                elif reached(progress.stage, self._until):
                    self.complete.append(persona.id)
                else:
                    self.failed += 1

        at_once = engine.users_at_once(max(2, self._recipe.settings.concurrency // _CALLS_IN_FLIGHT_PER_USER))
        await together(fill_seats() for _ in range(min(users, at_once)))

    async def _advance(self, engine: Engine, persona: Persona, number: int) -> UserProgress:
        saved = self._folder.progress(persona.id)
        if saved and saved.stage and saved.plan.persona == persona:
            progress = _resumable(saved)
        else:
            progress = UserProgress(plan=self._recipe.blank_plan(persona, number))
        if progress.passed_over or reached(progress.stage, self._until):
            return progress
        if saved and saved.passed_over:
            self._folder.forget(persona.id)
        self.active.add(persona.id)
        sessions = self._folder.sessions(persona.id) if reached(progress.stage, "shift") else []
        rank = next(self._ranks)
        planning = [name for name, stage in STAGES.items() if stage.plans and not reached(name, self._until)]
        for stop in [stop for stop in [*planning, self._until] if not reached(progress.stage, stop)]:
            work = partial(generate_user, progress, sessions, self._recipe, stop)
            progress, sessions, ratings = await engine.run(persona.id, rank, work)
            self._folder.save(progress, sessions, ratings)
            if progress.failures or progress.passed_over:
                break
        self.active.remove(persona.id)
        return progress


def _resumable(saved: UserProgress) -> UserProgress:
    """Pipeline 1 wrote a skeleton before its dates, so one that it did not schedule is planned again."""
    if saved.stage == "skeleton" and not saved.plan.phases[0].chapters:
        return UserProgress(plan=saved.plan.model_copy(update={"phases": []}), stage="profile")
    return saved
