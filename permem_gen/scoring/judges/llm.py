"""A language model as the retention judge."""

from collections.abc import Sequence

from pydantic import BaseModel, StrictBool

from permem_gen.llm.forms import answers, numbered
from permem_gen.scoring.protocol import Tools

_ENTRIES_PER_CALL = 10


class _Kept(BaseModel):
    verdict: StrictBool


class LlmJudge:
    model_roles = ("judge",)

    def __init__(self, tools: Tools) -> None:
        self._client = tools.client

    def recall(self, fact: str, entry: str) -> bool | None:
        answer = self._client.recall("judge/each", fact=fact, entries=[entry])
        return None if answer is None else answer == "kept"

    async def keeps(self, fact: str, entries: Sequence[str]) -> list[bool]:
        verdicts: list[bool] = []
        for start in range(0, len(entries), _ENTRIES_PER_CALL):
            batch = entries[start : start + _ENTRIES_PER_CALL]
            filled = await self._client.fill(
                numbered("entry", [_Kept] * len(batch)), "judge/each", fact=fact, entries=batch
            )
            for entry, answer in zip(batch, answers(filled), strict=True):
                self._client.note("kept" if answer.verdict else "lost", "judge/each", fact=fact, entries=[entry])
                verdicts.append(answer.verdict)
        return verdicts

    async def keep_together(self, fact: str, entries: Sequence[str]) -> bool:
        """One verdict on them all, as in the paper."""
        return (await self._client.fill(_Kept, "judge/together", fact=fact, entries=entries)).verdict
