"""Plays a scene again with the policy's replies, and rewards each by what the memory can then answer."""

import asyncio
import json
from collections import Counter
from dataclasses import dataclass
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

from pydantic import ValidationError

from permem_gen.benchmark.schema import Fact
from permem_gen.core.tokens import count_tokens
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import F
from permem_gen.scoring.memories.membuilder import CORE, KINDS, MemBuilder, kind_of
from permem_gen.scoring.memories.memory_r1 import MemoryR1
from permem_gen.scoring.memories.prompted import PromptedMemory
from permem_gen.scoring.probes import answer, answers_right
from permem_gen.training import rewards
from permem_gen.training.context import FoldContext
from permem_gen.training.policy.demonstrations import TaughtSession, memory_writer
from permem_gen.training.policy.reference import no_change

_QUESTIONS = 5
_RETRIEVED = 10


class RolloutReward(NamedTuple):
    """Of one rollout, by task."""

    rewards: dict[str, float]
    weights: dict[str, float]
    """What multiplies each advantage."""


class RewardTask:
    """What a method rewards."""

    system: ClassVar[type[PromptedMemory]]
    tasks: ClassVar[tuple[str, ...]]
    """The requests that the policy answers in a rollout. Any other gets the teacher's reply."""

    def __init__(self, context: FoldContext) -> None:
        self._context = context
        self.writer = memory_writer(context, self.system)

    def can_play(self, scene: TaughtSession) -> bool:
        return scene.demonstrations.keys() >= set(self.tasks) and bool(scene.own_questions)

    async def play(self, scene: TaughtSession, replies: dict[str, str]) -> RolloutReward | None:
        """None if a model that rewards failed."""
        valid = {task: reply for task, reply in replies.items() if rewards.well_formed(reply, task)}
        others = {
            task: demonstration.reply for task, demonstration in scene.demonstrations.items() if task not in replies
        }
        entries = await self.writer.written(_Replay(valid | others), scene.before, scene.chat)
        rewarding = self._outcome(scene, replies, valid, entries)
        return await self._context.models.attempt(
            scene.user, f"rewarding session {scene.session.session_id}", rewarding
        )

    async def _outcome(
        self, scene: TaughtSession, replies: dict[str, str], valid: dict[str, str], held: list[str]
    ) -> RolloutReward:
        raise NotImplementedError

    async def _right(self, fact: Fact, entries: list[str], client: Client) -> float:
        raise NotImplementedError

    async def _accuracy(self, user: str, found: dict[Fact, list[str]]) -> float:
        if judge := self._context.models.judge(user):
            return fmean(await together(self._right(fact, own, judge) for fact, own in found.items()))
        return fmean(any(rewards.holds_answer(entry, fact.answer) for entry in own) for fact, own in found.items())

    async def _retrieved(self, facts: list[Fact], entries: list[str]) -> dict[Fact, list[str]]:
        nearest = self._context.embedder.nearest
        return await asyncio.to_thread(
            lambda: {f: [entries[index] for index in nearest(f.probing_question, entries, _RETRIEVED)] for f in facts}
        )


class MemBuilderTask(RewardTask):
    system, tasks = MemBuilder, KINDS

    async def _outcome(
        self, scene: TaughtSession, replies: dict[str, str], valid: dict[str, str], held: list[str]
    ) -> RolloutReward:
        core = [entry for entry in held if kind_of(entry) == CORE]
        found = await self._retrieved(self._questions(scene), [entry for entry in held if entry not in core])
        accuracy = await self._accuracy(scene.user, {fact: core + own for fact, own in found.items()})
        retrieved = Counter(kind_of(entry) for own in found.values() for entry in own)
        return RolloutReward(
            {
                kind: rewards.membuilder_reward(kind in valid, accuracy, _penalty(kind, reply, scene))
                for kind, reply in replies.items()
            },
            rewards.contribution_weights(retrieved, self._context.settings.lora.contribution_weight),
        )

    async def _right(self, fact: Fact, entries: list[str], client: Client) -> float:
        return await answers_right(fact, entries, client)

    def _questions(self, scene: TaughtSession) -> list[Fact]:
        """The session's own, made up to five with earlier ones, which a careless write can push out or erase."""
        shuffled = self._context.dice(scene.user, scene.session.session_id).sample(scene.needed, len(scene.needed))
        return sorted(shuffled, key=lambda fact: fact not in scene.session.gt_memory)[:_QUESTIONS]


class MemoryR1Task(RewardTask):
    system, tasks = MemoryR1, ("r1_manage",)

    async def _outcome(
        self, scene: TaughtSession, replies: dict[str, str], valid: dict[str, str], held: list[str]
    ) -> RolloutReward:
        accuracy = await self._accuracy(scene.user, await self._retrieved(scene.own_questions, held))
        return RolloutReward(dict.fromkeys(replies, accuracy), dict.fromkeys(replies, 1.0))

    async def _right(self, fact: Fact, entries: list[str], client: Client) -> float:
        return rewards.exact_match(await answer(fact.probing_question, entries, client), fact.answer)


@dataclass(frozen=True)
class _Replay:
    """A reply that failed the format gate, or lists too many operations, changes nothing."""

    replies: dict[str, str]

    async def fill(self, form: type[F], prompt: str, **values: Any) -> F:
        task = prompt.removeprefix("memory/")
        try:
            return form.model_validate_json(self.replies.get(task, ""))
        except ValidationError:
            return form.model_validate_json(json.dumps(no_change(task)))


def _penalty(kind: str, reply: str, scene: TaughtSession) -> float:
    if kind == CORE:
        return rewards.core_length_penalty(count_tokens(reply))
    expert = scene.demonstrations[kind]
    return rewards.length_penalty(count_tokens(reply), 0 if expert.changes_nothing else count_tokens(expert.reply))
