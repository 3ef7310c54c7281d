"""The plainest memory: what the user wrote."""

from permem_gen.scoring.memories.recorded import AppendOnlyMemory
from permem_gen.scoring.protocol import Chat


class Raw(AppendOnlyMemory):
    append_only = True

    async def write(self, chat: Chat) -> None:
        self._add(chat.user_messages)
