"""ICML as a memory system: frozen, or learning on from each user."""

import asyncio
import datetime
from collections.abc import ItemsView
from pathlib import Path

import torch

from permem_gen.benchmark.schema import Turn
from permem_gen.scoring.protocol import Chat, Tools
from permem_gen.training.icml.agent import Agent
from permem_gen.training.icml.heads import OFFERED, Heads, nearest, trigger_state
from permem_gen.training.icml.ppo import EPOCHS, Batch
from permem_gen.training.icml.raters import ModelRater, OwnRater, TurnRater
from permem_gen.training.models import trained
from permem_gen.training.settings import TrainSettings
from permem_gen.training.turns import Candidate, CandidateMaker


class Icml:
    english_only = True
    disabled: tuple[str, ...] = ("online learning",)

    def __init__(self, tools: Tools) -> None:
        self._client, folder = tools.client, tools.argument
        self._settings = trained(Path(folder)).settings if folder else TrainSettings()
        self._candidates = CandidateMaker(tools.embedder, self._settings.by_sentence)
        self._latest = Chat(datetime.date.min, (Turn(role="user", content="Hello."),))
        self._heads = Heads.load(Path(folder)) if folder else Heads(len(self._query("Hello.").features))
        self._agent = Agent(self._heads, self._settings.capacity)

    async def write(self, chat: Chat) -> None:
        self._latest = chat
        await self._take(await asyncio.to_thread(self._candidates.of_chat, chat))

    async def entries(self) -> ItemsView[Candidate, str]:
        return {turn: turn.text for turn in self._agent.held}.items()

    async def delete(self, ids: list[Candidate]) -> None:
        for turn in ids:
            del self._agent.held[turn]

    async def search(self, query: str, k: int) -> list[tuple[Candidate, str]]:
        """In the Trigger's order."""
        asked = self._query(query)
        offered = nearest(asked, list(self._agent.held), max(k, OFFERED))
        with torch.no_grad():
            odds = self._heads.recall(trigger_state(asked, offered, max(1, len(offered))))[0].logits[1:].tolist()
        return [(turn, turn.text) for turn, _ in sorted(zip(offered, odds, strict=False), key=lambda p: -p[1])[:k]]

    async def _take(self, turns: list[Candidate]) -> None:
        self._agent.plan(turns)

    def _query(self, text: str) -> Candidate:
        return self._candidates.of_text(text, self._latest)


class OnlineIcml(Icml):
    """It runs PPO on its own copy of the heads after each session. It does not explore, which would lose memories."""

    disabled = ()

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._optimiser = torch.optim.Adam(self._heads.parameters(), self._settings.icml.online_rate)
        self._rater = self._new_rater()

    def _new_rater(self) -> TurnRater:
        return OwnRater(self._heads)

    async def _take(self, turns: list[Candidate]) -> None:
        recalls = self._agent.recall(turns)
        plans = self._agent.plan(turns)
        await self._rater.rate(plans, recalls)
        # A saved turn comes back on its first use, now with its whole reward.
        late = [[recall.memory] for recall in recalls if recall.memory and recall.memory.first_use is recall]
        batch = Batch([plans, *late], [recalls], self._settings.icml)
        for _ in range(EPOCHS if batch else 0):
            self._optimiser.zero_grad()
            batch.loss(self._heads).backward()
            self._optimiser.step()


class OnlineIcmlWithJudge(OnlineIcml):
    model_roles = ("answerer", "judge")

    def _new_rater(self) -> TurnRater:
        return ModelRater(self._client)
