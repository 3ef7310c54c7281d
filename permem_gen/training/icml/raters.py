"""Where ICML's two ratings come from: the worth of a turn, and the quality of a reply that used a memory."""

import random
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from copy import deepcopy
from typing import Any, Protocol

import torch

from permem_gen.llm.client import Client, together
from permem_gen.scoring.protocol import chats_of
from permem_gen.training import ratings
from permem_gen.training.evidence import questions_after
from permem_gen.training.icml.agent import Recall, SaveDecision
from permem_gen.training.icml.heads import Heads
from permem_gen.training.turns import Candidate, CandidateMaker, History

_WITHOUT_MEMORY = 0.25  # better than a reply that is misled by the wrong one
_PROBES_A_SESSION = 2
_UNRELATED, _SAME_MATTER = 0.3, 0.7

Guard = Callable[[str, Coroutine[Any, Any, float]], Awaitable[float | None]]


class TurnRater(Protocol):
    async def rate(self, plans: Iterable[SaveDecision], recalls: Iterable[Recall]) -> None:
        """Fill in their `worth` and `quality`."""


class ReferenceRater:
    """A turn is worth 1 if it states a reference memory. The queries are probing questions, in later sessions."""

    def __init__(self, history: History, maker: CandidateMaker) -> None:
        self._stating = set(history.stating.values())
        needed = [[], *questions_after(history.user)]
        self._due = [
            [(fact.probing_question, chat, history.stating.get(fact)) for fact in facts]
            for facts, chat in zip(needed, chats_of(history.user), strict=False)
        ]
        self._maker = maker
        self._asked: dict[tuple[int, str], Candidate] = {}
        self._answers: dict[Candidate, Candidate | None] = {}

    def queries(self, session: int, dice: random.Random) -> list[Candidate]:
        due = self._due[session]
        queries = []
        for question, chat, answer in dice.sample(due, min(len(due), _PROBES_A_SESSION)):
            if (session, question) not in self._asked:
                self._asked[session, question] = self._maker.of_text(question, chat)
            queries.append(self._asked[session, question])
            self._answers[queries[-1]] = answer
        return queries

    async def rate(self, plans: Iterable[SaveDecision], recalls: Iterable[Recall]) -> None:
        for plan in plans:
            plan.worth = float(plan.turn in self._stating)
        for recall in recalls:
            recall.quality = (
                float(recall.memory.turn is self._answers[recall.query]) if recall.memory else _WITHOUT_MEMORY
            )


class ModelRater:
    """The paper's: a judge rates each turn, and each reply of a frozen answerer."""

    def __init__(self, client: Client, guard: Guard = lambda _, rating: rating) -> None:
        self._client, self._guard = client, guard

    async def rate(self, plans: Iterable[SaveDecision], recalls: Iterable[Recall]) -> None:
        await together([*map(self._worth, plans), *map(self._quality, recalls)])

    async def _worth(self, plan: SaveDecision) -> None:
        rating = ratings.worth(plan.turn, self._client.playing("judge"))
        plan.worth = await self._guard(f"rating {_named(plan.turn)}", rating)

    async def _quality(self, recall: Recall) -> None:
        rating = ratings.quality(recall.query.text, recall.memory.turn.text if recall.memory else None, self._client)
        recall.quality = await self._guard(f"rating a reply to {_named(recall.query)}", rating)


class OwnRater:
    """Online, with no labels and no judge: the worth that training taught, and how well a memory fits a later turn."""

    def __init__(self, heads: Heads) -> None:
        self._frozen = deepcopy(heads)

    async def rate(self, plans: Iterable[SaveDecision], recalls: Iterable[Recall]) -> None:
        with torch.no_grad():
            for plan in plans:
                plan.worth = float(self._frozen.plan(plan.state)[2].sigmoid())
        for recall in recalls:
            recall.quality = _fit(recall.query, recall.memory.turn) if recall.memory else _WITHOUT_MEMORY


def _named(turn: Candidate) -> str:
    return f"the turn of {turn.chat.date} that begins {turn.text[:30]!r}"


def _fit(query: Candidate, memory: Candidate) -> float:
    return min(1.0, max(0.0, (float(query.vector @ memory.vector) - _UNRELATED) / (_SAME_MATTER - _UNRELATED)))
