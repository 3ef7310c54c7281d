"""Holding is not using: a model answers each fact's probing question from what a search finds."""

from collections import defaultdict

from pydantic import BaseModel, StrictBool

from permem_gen.benchmark.schema import Fact
from permem_gen.llm.client import Client, together
from permem_gen.llm.forms import Text
from permem_gen.scoring.harness import Trace
from permem_gen.scoring.lives import Lifetime
from permem_gen.scoring.results import Cell, Probe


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


async def probe(lives: list[Lifetime], cell: Cell, trace: Trace, client: Client) -> list[Probe]:
    asked = askable(lives)
    found = [trace.found[life.checks[-1], life.fact.probing_question] for life in asked]

    async def one(index: int) -> Probe:
        fact, own = asked[index].fact, found[index]
        # The control is what a far-off question found, less anything that this one found too.
        other = [text for text in found[(index + len(asked) // 2) % len(asked)] if text not in own]
        right = await together(answers_right(fact, entries, client) for entries in (own, other, []))
        return Probe(**dict(cell), user=client.user, fact_id=fact.id, own=right[0], shuffled=right[1], empty=right[2])

    return await together(one(index) for index in range(len(asked)))


def askable(lives: list[Lifetime]) -> list[Lifetime]:
    return [life for life in lives if life.fact.probing_question and life.fact.answer]


async def answer(question: str, entries: list[str], client: Client) -> str:
    return (await client.playing("answerer").fill(_Answer, "probe/answer", question=question, entries=entries)).answer


async def answers_right(fact: Fact, entries: list[str], client: Client) -> bool:
    question = fact.probing_question
    values = {"question": question, "expected": fact.answer, "answer": await answer(question, entries, client)}
    return (await client.playing("judge").fill(_Grade, "probe/grade", **values)).verdict
