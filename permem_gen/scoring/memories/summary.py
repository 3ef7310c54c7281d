"""A rolling summary: after each session, a model writes anew all that is remembered, within the budget."""

from pydantic import BaseModel

from permem_gen.scoring.memories.prompted import PromptedMemory, lines
from permem_gen.scoring.protocol import Chat, Tools

_WORDS_PER_TOKEN = 0.7
_MOST_WORDS = 1500  # so that the reply fits any model's limit


class _Statements(BaseModel):
    statements: list[str]


class RollingSummary(PromptedMemory):
    """Each statement is an entry, so that a summary which runs over loses its oldest, and not the whole."""

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        words = int(tools.token_budget * _WORDS_PER_TOKEN) if tools.token_budget else _MOST_WORDS
        self._room = {"words": min(words, _MOST_WORDS), "statements": tools.budget}

    async def write(self, chat: Chat) -> None:
        values = {"summary": list(self._texts.values()), "date": chat.date, "chat": chat.transcript}
        statements = lines((await self._client.fill(_Statements, "memory/summary", **values, **self._room)).statements)
        self._texts = {entry_id: text for entry_id, text in self._texts.items() if text in statements}
        self._add(*(text for text in statements if text not in self._texts.values()))
