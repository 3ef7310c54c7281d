"""Holding is not using: a model answers each fact's probing question from what a search finds."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from pydantic import BaseModel, StrictBool

from permem_gen.benchmark.schema import Fact
from permem_gen.core.errors import CallFailed
from permem_gen.core.tokens import count_tokens
from permem_gen.core.words import words
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text
from permem_gen.scoring.lives import Lifetime
from permem_gen.scoring.protocol import Chat
from permem_gen.scoring.results import Cell, Probe
from permem_gen.scoring.settings import ScoreSettings
from permem_gen.scoring.traces import Trace


class _Answer(BaseModel):
    answer: Text


class _Grade(BaseModel):
    verdict: StrictBool


def questions_by_session(lives: list[Lifetime]) -> dict[int, list[str]]:
    """Each fact is probed once, in the last session that needs it."""
    questions = defaultdict(list)
    for life in askable(lives):
        questions[life.checks[-1]].append(life.fact.probing_question)
    return questions


@dataclass
class Prober:
    """For one user. The controls do not depend on the system, so the journal pays for each once."""

    lives: list[Lifetime]
    chats: list[Chat]
    settings: ScoreSettings
    client: Client

    async def probe(self, cell: Cell, trace: Trace) -> list[Probe]:
        asked = askable(self.lives)
        found = [trace.found[life.checks[-1]][life.fact.probing_question] for life in asked]

        async def one(index: int) -> Probe:
            life, own = asked[index], found[index]
            # The shuffled control is what a far-off question found, less anything that this one found too.
            other = [text for text in found[(index + len(asked) // 2) % len(asked)] if text not in own]
            notes = {"own": own, "shuffled": other, "empty": []} | self._controls(life)
            replies = await together(self._reply(life.fact, name, entries) for name, entries in notes.items())
            graded = {name: reply for name, reply in zip(notes, replies, strict=True) if reply}
            right: dict[str, Any] = {name: verdict for name, (_, verdict) in graded.items()}
            return Probe(
                **dict(cell),
                **right,
                user=self.client.user,
                fact_id=life.fact.id,
                question=life.fact.probing_question,
                expected=life.fact.answer,
                answers={name: said for name, (said, _) in graded.items()},
            )

        return await together(one(index) for index in range(len(asked)))

    async def _reply(self, fact: Fact, control: str, entries: list[str]) -> tuple[str, bool] | None:
        """The answer, and whether it is right. None for a history that the model has no room for."""
        try:
            said = await answer(fact.probing_question, entries, self.client)
        except CallFailed as error:
            if control == "full_history" and error.kind == "context_overflow":
                return None
            raise
        return said, await _is_right(fact, said, self.client)

    def _controls(self, life: Lifetime) -> dict[str, list[str]]:
        """Both read all that the user has written so far, with no gate and no budget."""
        history = self._messages[: self._ends[life.checks[-1]]]
        controls, context = {}, self.client.playing("answerer").model.context
        if "full_history" in self.settings.probe_controls and not (context and self._tokens[len(history)] > context):
            controls["full_history"] = history
        if "bm25" in self.settings.probe_controls:
            scores = self._index.get_scores(words(life.fact.probing_question) or [""])[: len(history)]
            controls["bm25"] = [history[index] for index in (-scores).argsort(kind="stable")[: self.settings.retrieve]]
        return controls

    @cached_property
    def _messages(self) -> list[str]:
        return [message for chat in self.chats for message in chat.user_messages]

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(len(chat.user_messages) for chat in self.chats))

    @cached_property
    def _tokens(self) -> list[int]:
        return list(accumulate(map(count_tokens, self._messages), initial=0))

    @cached_property
    def _index(self) -> Any:
        from bm25s import BM25

        index = BM25()
        index.index([words(message) or [""] for message in self._messages or [""]], show_progress=False)
        return index


def askable(lives: list[Lifetime]) -> list[Lifetime]:
    return [life for life in lives if life.fact.probing_question and life.fact.answer]


async def answer(question: str, entries: list[str], client: Client) -> str:
    return (await client.playing("answerer").fill(_Answer, "probe/answer", question=question, entries=entries)).answer


async def answers_right(fact: Fact, entries: list[str], client: Client) -> bool:
    return await _is_right(fact, await answer(fact.probing_question, entries, client), client)


async def _is_right(fact: Fact, said: str, client: Client) -> bool:
    values = {"question": fact.probing_question, "expected": fact.answer, "answer": said}
    return (await client.playing("judge").fill(_Grade, "probe/grade", **values)).verdict
