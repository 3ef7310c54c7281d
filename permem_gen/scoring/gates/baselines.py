"""The floor and the ceiling that every gate is read against."""

from permem_gen.scoring.protocol import Chat


class Universal:
    async def decide(self, chat: Chat) -> bool:
        return True


class Oracle:
    """The only gate that is given labels, which it gets in place of chats."""

    def decide_all(self, labels: list[bool]) -> list[bool]:
        return labels
