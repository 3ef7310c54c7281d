"""Memory-R1 and MemBuilder, with each request put as a choice on each of the user's sentences."""

import asyncio
from typing import Any

from pydantic import BaseModel

from permem_gen.llm.forms import list_of, narrowed, one_of
from permem_gen.scoring.memories.membuilder import KINDS
from permem_gen.scoring.memories.prompted import FormFiller, PromptedMemory
from permem_gen.scoring.protocol import Chat, Entry
from permem_gen.training.turns import user_sentences

POINT, MANAGE = "reader/point", "reader/manage"
YES, NO = "Yes", "No"

_OPERATIONS = ("add", "update", "delete", "skip")
_SENTENCES_A_REQUEST = 40
_SAME_MATTER = 0.6  # a cosine


class SentenceNotes(PromptedMemory):
    """It keeps the sentences that are pointed at. This is all of MemFold's writer."""

    async def write(self, chat: Chat) -> None:
        for sentence, choices in await pointed_at(self._client, chat, **self._further_choices()):
            await self._file(sentence, **choices)

    def _further_choices(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def _file(self, sentence: str, **choices: str) -> None:
        self._add(sentence)


class SentenceMemBuilder(SentenceNotes):
    def _further_choices(self) -> dict[str, tuple[str, ...]]:
        return {"kind": KINDS}

    async def _file(self, sentence: str, **choices: str) -> None:
        self._add(f"[{choices['kind']}] {sentence}")


class SentenceMemoryR1(SentenceNotes):
    async def _file(self, sentence: str, **choices: str) -> None:
        if not (related := await self._on_the_same_matter(sentence)):
            self._add(sentence)
            return
        form = _form(1, operation=_OPERATIONS)
        match dict(await self._client.fill(form, MANAGE, entry=related.text, fact=sentence))["operation"]:
            case ["add"]:
                self._add(sentence)
            case ["update"]:
                self._texts[related.id] = sentence
            case ["delete"]:
                await self.delete([related.id])

    async def _on_the_same_matter(self, sentence: str) -> Entry | None:
        for entry in await self.search(sentence, 1):
            ours, theirs = await asyncio.to_thread(self._embedder, [sentence, entry.text])
            if ours @ theirs >= _SAME_MATTER:
                return entry
        return None


async def pointed_at(client: FormFiller, chat: Chat, **further: tuple[str, ...]) -> list[tuple[str, dict[str, str]]]:
    """The sentences to keep, each with what was chosen for it among the `further` options."""
    said, kept = user_sentences(chat), []
    for start in range(0, len(said), _SENTENCES_A_REQUEST):
        sentences = said[start : start + _SENTENCES_A_REQUEST]
        chosen = dict(await client.fill(_form(len(sentences), keep=(YES, NO), **further), POINT, sentences=sentences))
        kept += [
            (sentence, {name: chosen[name][line] for name in further})
            for line, sentence in enumerate(sentences)
            if chosen["keep"][line] == YES
        ]
    return kept


def _form(lines: int, **options: tuple[str, ...]) -> Any:
    """Each field has a choice for each line. The first is the decision, and any other only files what it keeps."""
    return narrowed(BaseModel, **{name: list_of(one_of(own), lines) for name, own in options.items()})
