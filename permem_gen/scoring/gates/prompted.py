"""The paper's two online gates, which ask a model about each session as it ends."""

from collections import deque

from pydantic import BaseModel, StrictBool

from permem_gen.scoring.protocol import Chat, Tools

_OPENING_CHARS = 2000
_RECENT_SUMMARIES = 5


class _Decision(BaseModel):
    reason: str
    memory_required: StrictBool


class _Summary(BaseModel):
    summary: str


def opening(chat: Chat) -> str:
    """All that the paper's gates see of a session."""
    return chat.transcript[:_OPENING_CHARS]


class Greedy:
    """Judges each session alone."""

    model_roles = ("gate",)

    def __init__(self, tools: Tools) -> None:
        self._client = tools.client

    async def decide(self, chat: Chat) -> bool:
        return (await self._client.fill(_Decision, "gate/greedy", chat=opening(chat))).memory_required


class Context:
    """Judges each session beside summaries of those just before it, whether they were stored or not."""

    model_roles = ("gate",)

    def __init__(self, tools: Tools) -> None:
        self._client = tools.client
        self._summaries: deque[str] = deque(maxlen=_RECENT_SUMMARIES)

    async def decide(self, chat: Chat) -> bool:
        decision = await self._client.fill(_Decision, "gate/context", chat=opening(chat), summaries=self._summaries)
        self._summaries.append((await self._client.fill(_Summary, "gate/summary", chat=opening(chat))).summary)
        return decision.memory_required
