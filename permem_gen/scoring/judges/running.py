"""A judge at work for one user, whichever of its optional parts it has."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from permem_gen.core.embeddings import Embedder
from permem_gen.llm.client import Client
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.plugins.metering import SystemMeter
from permem_gen.scoring.plugins.running import Launcher, Running, verdicts_from


@dataclass(frozen=True)
class RunningJudge:
    running: Running
    embedder: Embedder
    entries_shown: int | None
    """It is shown only this many of the entries held, those nearest to the fact. None shows it all."""

    def known(self, fact: str, entry: str) -> bool | None:
        """A verdict that an earlier job has paid for."""
        return self.running.instance.recall(fact, entry) if self.running.has("recall") else None

    async def keeps(self, fact: str, entries: Sequence[str]) -> list[bool]:
        return verdicts_from(self.running.name, await self.running.call("keeps", fact, entries), len(entries), "entry")


@asynccontextmanager
async def judging(judge: Plugin, client: Client, launcher: Launcher) -> AsyncIterator[RunningJudge]:
    async with launcher.start(judge, client.playing("judge").in_stage("judge"), SystemMeter(client.gateway)) as running:
        yield RunningJudge(running, launcher.embedder, judge.declares("entries_shown", 10))
