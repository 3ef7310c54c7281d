"""Memories that only ever add."""

from collections.abc import ItemsView, Iterable
from itertools import count

from permem_gen.scoring.protocol import Chat


class AppendOnlyMemory:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._ids = map(str, count())

    async def entries(self) -> ItemsView[str, str]:
        return self._texts.items()

    async def delete(self, ids: list[str]) -> None:
        for entry_id in ids:
            del self._texts[entry_id]

    def _add(self, texts: Iterable[str]) -> None:
        self._texts.update((next(self._ids), text) for text in texts)


class Recorded(AppendOnlyMemory):
    """Plays back what a system wrote: one batch of texts for each write."""

    def __init__(self, batches: Iterable[list[str]]) -> None:
        super().__init__()
        self._batches = iter(batches)

    async def write(self, chat: Chat) -> None:
        self._add(next(self._batches))
