"""MemBuilder (arXiv 2601.05488): core, episodic, semantic and procedural memory."""

from typing import Literal

from pydantic import BaseModel

from permem_gen.core.language import sentences
from permem_gen.llm.client import together
from permem_gen.llm.forms import list_of, narrowed, one_of
from permem_gen.scoring.memories.prompted import PromptedMemory, lines
from permem_gen.scoring.protocol import Chat, Entry

CORE = "core"
_CORE_CHARS = 5000
_CROWDED_CORE_CHARS = 4500
_COMPRESSED_CORE_CHARS = 3000
_OPERATIONS = {
    "episodic": ("ADD", "UPDATE", "MERGE"),
    "semantic": ("ADD", "UPDATE", "SKIP"),
    "procedural": ("ADD", "UPDATE"),
}
KINDS = (CORE, *_OPERATIONS)
_MOST_OPERATIONS = 10


class CoreEdit(BaseModel):
    operation: Literal["APPEND", "REPLACE", "REWRITE"]
    old_text: str
    text: str

    def applied_to(self, core: str) -> str:
        if self.operation == "REWRITE":
            return self.text.strip() or core
        if self.operation == "REPLACE" and self.old_text.strip() and self.old_text in core:
            return core.replace(self.old_text, self.text, 1)
        return f"{core}\n{self.text}".strip()


class _Compressed(BaseModel):
    text: str


class _Operation(BaseModel):
    operation: str
    text: str


class _Operations(BaseModel):
    operations: list[_Operation]


class MemBuilder(PromptedMemory):
    """Each entry begins with its kind. The core is one entry a sentence, so that a budget counts all of it."""

    disabled: tuple[str, ...] = ("the trained policy", "the core in every answer's context")

    async def write(self, chat: Chat) -> None:
        entries = await self.entries()
        core = _of_kind(CORE, entries)
        related = await self._nearest(chat.transcript, [e for e in entries if e.id not in core], self._entries_shown)
        revised, *written = await together(
            [self._revised_core(chat, "\n".join(core.values()))]
            + [self._new_entries(kind, chat, related) for kind in _OPERATIONS]
        )
        await self._replace_core(core, revised)
        for kind, texts in zip(_OPERATIONS, written, strict=True):
            self._add(*(_prefix(kind) + text for text in texts))

    async def _revised_core(self, chat: Chat, core: str) -> list[str]:
        crowded = len(core) > _CROWDED_CORE_CHARS
        edit = await self._client.fill(CoreEdit, "memory/core", **_views(chat), core=core, crowded=crowded)
        core = edit.applied_to(core)
        if len(core) > _CORE_CHARS:
            shorter = await self._client.fill(_Compressed, "memory/compress", core=core, chars=_COMPRESSED_CORE_CHARS)
            core = shorter.text.strip() or core
        return lines(sentences(core[:_CORE_CHARS]))

    async def _replace_core(self, old: dict[str, str], revised: list[str]) -> None:
        """An unchanged sentence keeps its entry, and a new one takes over the entry of one that went."""
        vacated = [entry_id for entry_id, sentence in old.items() if sentence not in revised]
        new = [_prefix(CORE) + sentence for sentence in revised if sentence not in old.values()]
        self._texts.update(zip(vacated, new, strict=False))
        self._add(*new[len(vacated) :])
        await self.delete(vacated[len(new) :])

    async def _new_entries(self, kind: str, chat: Chat, related: list[Entry]) -> list[str]:
        """UPDATE and MERGE append as ADD does: MemBuilder keeps the entries that they build on."""
        shown = list(_of_kind(kind, related).values())
        filled = await self._client.fill(operations_form(kind), f"memory/{kind}", **_views(chat), entries=shown)
        return lines(step.text for step in filled.operations if step.operation != "SKIP")


def operations_form(kind: str) -> type[_Operations]:
    operation = narrowed(_Operation, operation=one_of(_OPERATIONS[kind]))
    return narrowed(_Operations, operations=list_of(operation, 0, _MOST_OPERATIONS))


def kind_of(entry: str) -> str:
    return entry[1 : entry.index("]")]


def _views(chat: Chat) -> dict[str, object]:
    return {"chat": chat.transcript, "said": chat.user_messages, "date": chat.date}


def _prefix(kind: str) -> str:
    return f"[{kind}] "


def _of_kind(kind: str, entries: list[Entry]) -> dict[str, str]:
    """Their texts by id, without the prefix."""
    prefix = _prefix(kind)
    return {entry.id: entry.text.removeprefix(prefix) for entry in entries if entry.text.startswith(prefix)}
