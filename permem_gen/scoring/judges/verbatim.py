"""The simplest judge, for tests and for data whose facts are said word for word."""

from collections.abc import Sequence


class Verbatim:
    entries_shown = None

    async def keeps(self, fact: str, entries: Sequence[str]) -> list[bool]:
        return [fact in entry for entry in entries]
