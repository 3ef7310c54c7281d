"""The paper's two online gates, which ask a model about each session.

No request depends on a later session or on a decision, so all go out at once: a batch job needs one or two waves.
"""

import textwrap

from pydantic import BaseModel, StrictBool

from permem_gen.llm.client import together
from permem_gen.scoring.protocol import Chat, Tools

_OPENING_CHARS = 2000
RECENT_SUMMARIES = 5
DEPARTURES = ("the chat beyond its opening words", "the full prompts")
"""What every small form leaves out."""


class _Decision(BaseModel):
    reason: str
    memory_required: StrictBool


class _Summary(BaseModel):
    summary: str


def opening(chat: Chat) -> str:
    """All that the paper's gates see of a session."""
    return chat.transcript[:_OPENING_CHARS]


def opening_words(chat: Chat, chars: int = 400) -> str:
    """All that the small forms see of a session: the start of the user's first message, in whole words."""
    message = " ".join("".join(chat.user_messages[:1]).split())
    return "".join(textwrap.wrap(message[: 2 * chars], chars)[:1])


class Greedy:
    """Judges each session alone."""

    model_roles = ("gate",)
    looks_only_back = True

    def __init__(self, tools: Tools) -> None:
        self._client = tools.client

    async def decide_all(self, chats: list[Chat]) -> list[bool]:
        decisions = await together(self._client.fill(_Decision, "gate/greedy", chat=opening(chat)) for chat in chats)
        return [decision.memory_required for decision in decisions]


class Context:
    """Judges each session beside summaries of those just before it, whether they were stored or not."""

    model_roles = ("gate",)
    looks_only_back = True

    def __init__(self, tools: Tools) -> None:
        self._client = tools.client

    async def decide_all(self, chats: list[Chat]) -> list[bool]:
        summaries = await together(self._summary(chat) for chat in chats[:-1])
        return await together(self._decide(chat, summaries[:now][-RECENT_SUMMARIES:]) for now, chat in enumerate(chats))

    async def _summary(self, chat: Chat) -> str:
        return (await self._client.fill(_Summary, "gate/summary", chat=opening(chat))).summary

    async def _decide(self, chat: Chat, summaries: list[str]) -> bool:
        decision = await self._client.fill(_Decision, "gate/context", chat=opening(chat), summaries=summaries)
        return decision.memory_required
