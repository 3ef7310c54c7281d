"""What a named model is asked to rate, each from 0 to 1."""

from pydantic import BaseModel

from permem_gen.llm.client import Client
from permem_gen.llm.forms import Text, integer, narrowed
from permem_gen.training.turns import Candidate

_TOP = 10
_Rating = narrowed(BaseModel, reason=Text, rating=integer(0, _TOP))


class _Reply(BaseModel):
    reply: Text


async def worth(turn: Candidate, client: Client) -> float:
    """How useful it will be in later sessions."""
    return await _rated(client, "learn/worth", text=turn.text, said=turn.chat.user_messages)


async def quality(query: str, memory: str | None, client: Client) -> float:
    """Of the answerer's reply with this memory, by the judge."""
    reply = await client.playing("answerer").fill(_Reply, "learn/reply", query=query, memory=memory)
    return await _rated(client.playing("judge"), "learn/quality", query=query, memory=memory, reply=reply.reply)


async def _rated(client: Client, prompt: str, **values: object) -> float:
    return float(dict(await client.fill(_Rating, prompt, **values))["rating"] / _TOP)
