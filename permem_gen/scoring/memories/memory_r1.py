"""Memory-R1 (arXiv 2508.19828) as PerMem-Bench ran it: extract facts, then add, update, delete or skip."""

from typing import Literal

from pydantic import BaseModel

from permem_gen.llm.forms import list_of, narrowed
from permem_gen.scoring.memories.prompted import FormFiller, PromptedMemory, by_number, entry_number, lines, one_line
from permem_gen.scoring.protocol import Chat, Entry

_MOST_FACTS = 20


class _Facts(BaseModel):
    facts: list[str]


class _ManagerOperation(BaseModel):
    operation: Literal["ADD", "UPDATE", "DELETE", "NOOP"]
    entry: int
    text: str


class Operations(BaseModel):
    operations: list[_ManagerOperation]


async def extract_facts(client: FormFiller, chat: Chat) -> list[str]:
    form = narrowed(_Facts, facts=list_of(str, 0, _MOST_FACTS))
    return lines((await client.fill(form, "memory/r1_extract", chat=chat.transcript, said=chat.user_messages)).facts)


class MemoryR1(PromptedMemory):
    disabled: tuple[str, ...] = ("reinforcement learning of the manager", "the answer agent")

    async def write(self, chat: Chat) -> None:
        facts = await extract_facts(self._client, chat)
        if not (facts and self._texts):
            self._add(*facts)
            return
        shown = by_number(await self.search(" ".join(facts), self._entries_shown))
        for step in await self._manage(facts, shown):
            await self._apply(step, shown.get(step.entry))

    async def _manage(self, facts: list[str], shown: dict[int, Entry]) -> list[_ManagerOperation]:
        operation = narrowed(_ManagerOperation, entry=entry_number(len(shown)))
        form = narrowed(Operations, operations=list_of(operation, 0, len(facts) + len(shown)))
        return (await self._client.fill(form, "memory/r1_manage", facts=facts, entries=shown)).operations

    async def _apply(self, step: _ManagerOperation, target: Entry | None) -> None:
        text = one_line(step.text)
        match step.operation:
            case "UPDATE" if text and target and target.id in self._texts:
                self._texts[target.id] = text
            case "ADD" | "UPDATE" if text:
                self._add(text)
            case "DELETE" if target:
                await self.delete([target.id])
