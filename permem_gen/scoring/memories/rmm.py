"""RMM (arXiv 2503.08026) as PerMem-Bench ran it: summarise a session by topic, then add or merge each summary."""

from typing import Literal

from pydantic import BaseModel

from permem_gen.llm.forms import answers, list_of, narrowed, numbered
from permem_gen.scoring.memories.prompted import PromptedMemory, by_number, entry_number, lines, one_line
from permem_gen.scoring.protocol import Chat, Entry

_MOST_TOPICS = 10
_NEIGHBOURS = 5


class _Topics(BaseModel):
    summaries: list[str]


class _Placement(BaseModel):
    operation: Literal["ADD", "MERGE"]
    entry: int
    merged: str


class Rmm(PromptedMemory):
    session_only = True
    disabled: tuple[str, ...] = ("retrospective reflection (the reranker)", "raw turns beside the summaries")

    async def write(self, chat: Chat) -> None:
        form = narrowed(_Topics, summaries=list_of(str, 0, _MOST_TOPICS))
        summaries = lines((await self._client.fill(form, "memory/rmm_topics", chat=chat.transcript)).summaries)
        if not (summaries and self._texts):
            self._add(*summaries)
            return
        held = await self.entries()
        neighbours = [entry for summary in summaries for entry in await self._nearest(summary, held, _NEIGHBOURS)]
        unmerged = by_number(dict.fromkeys(neighbours))
        for summary, placement in zip(summaries, await self._place(summaries, unmerged), strict=True):
            merged = one_line(placement.merged)
            # A second merge into one entry was written without sight of the first, and would undo it.
            if placement.operation == "MERGE" and merged and placement.entry in unmerged:
                self._texts[unmerged.pop(placement.entry).id] = merged
            else:
                self._add(summary)

    async def _place(self, summaries: list[str], shown: dict[int, Entry]) -> list[_Placement]:
        form = numbered("summary", [narrowed(_Placement, entry=entry_number(len(shown)))] * len(summaries))
        return answers(await self._client.fill(form, "memory/rmm_merge", summaries=summaries, entries=shown))
