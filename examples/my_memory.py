"""A gate, a memory system and an eviction policy of your own.

permem-gen evaluate reference --gate examples/my_memory.py:MentionsNumbers --memory examples/my_memory.py:Sentences \
    --eviction examples/my_memory.py:LongestFirst --budget none --token-budget 1000 --out outputs/mine
"""

import re
from itertools import count


class MentionsNumbers:
    def decide(self, chat):
        return any(character.isdigit() for message in chat.user_messages for character in message)


class Sentences:
    """Keeps the sentences in which users speak of themselves."""

    def __init__(self):
        self.texts, self.ids = {}, count()

    def write(self, chat):
        for sentence in re.split(r"(?<=[.!?])\s+", " ".join(chat.user_messages)):
            if re.search(r"\b(I|[Mm]y|[Ww]e|[Oo]ur)\b", sentence) and not sentence.endswith("?"):
                self.texts[next(self.ids)] = sentence

    def entries(self):
        return self.texts.items()

    def delete(self, ids):
        for entry_id in ids:
            del self.texts[entry_id]


class LongestFirst:
    def order(self, held):
        return sorted(held, key=lambda entry: -entry.tokens)


class AskTheModel:
    """A gate that uses the job's model, so that its calls are journalled and counted in the cost."""

    def __init__(self, tools):
        self.tools = tools

    async def decide(self, chat):
        reply = await self.tools.ask(f"{chat.transcript}\n\nIs this chat part of a longer project? Say yes or no.")
        return reply.lower().startswith("yes")
