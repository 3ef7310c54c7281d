"""The selective memory of one user."""

import os
from collections.abc import Collection
from typing import Self

from permem_gen.application.messages import Date, Messages, chat_of
from permem_gen.application.saving import Saved, restored, saved_text
from permem_gen.core.decoding import PathLike
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import InputError
from permem_gen.scoring.memories.selective.reasons import reason_for
from permem_gen.scoring.memories.selective.state import SelectiveState
from permem_gen.scoring.memories.selective.weights import load_weights
from permem_gen.scoring.memories.selective.writing import SelectiveWriter
from permem_gen.scoring.protocol import Entry

_KIND = "SelectiveMemory"


class _SavedMemory(Saved):
    token_budget: int
    state: SelectiveState


class SelectiveMemory:
    """Keeps what one user is likeliest to need again, in their own words, within a budget. It calls no LLM.

    Args:
        token_budget: The most tokens that all entries together may have, in `cl100k_base`.
        weights: A folder that `permem-gen train selective` wrote. The default weights are for English.
    """

    def __init__(self, token_budget: int = 1000, *, weights: PathLike | None = None) -> None:
        if isinstance(token_budget, bool) or not isinstance(token_budget, int) or token_budget < 1:
            raise InputError(f"token_budget is {token_budget!r:.40}. Give a whole number of tokens, such as 1000.")
        self._token_budget, self._folder = token_budget, os.fspath(weights or "")
        fitted = load_weights(self._folder, None)
        self._writer = SelectiveWriter(fitted, embedder(fitted.embedder), token_budget)
        self._state = SelectiveState()

    def add(self, messages: Messages, date: Date = None) -> None:
        """Take in one finished chat. Entries may be added, shortened or dropped.

        Args:
            messages: OpenAI-style messages, each with a `role` and a `content`. Only the user's words are kept.
            date: The day of the chat, as a date or in ISO 8601. The default is today.
        """
        if (chat := chat_of(messages, date)).turns:
            self._state = self._writer.after(self._state, chat)

    def entries(self) -> list[Entry]:
        """All `(id, text)` pairs, oldest first. An entry keeps its id when it is shortened."""
        return self._state.entries()

    def search(self, query: str, k: int = 10) -> list[Entry]:
        """The entries that are closest in meaning to a query, best first.

        Args:
            query: A question, or the user's latest message.
            k: The most entries to return.
        """
        if not isinstance(query, str) or not isinstance(k, int) or k < 0:
            raise InputError("search takes a text and a whole number that is not negative, as in search('diet', 5).")
        entries, readable = self.entries(), query.encode(errors="ignore").decode()
        return [entries[at] for at in self._writer.embedder.nearest(readable, [entry.text for entry in entries], k)]

    def why(self, entry_id: str) -> str:
        """Why an entry is held, in a sentence.

        Args:
            entry_id: Its id, from `entries` or `search`.
        """
        for note in self._state.notes:
            if note.id == entry_id:
                return reason_for(note, self._state)
        raise InputError(f"No entry has the id {entry_id!r:.40}. It may have been dropped: see entries().")

    def delete(self, ids: Collection[str]) -> None:
        """Drop entries for good.

        Args:
            ids: Their ids. One that is not held is ignored.
        """
        if isinstance(ids, str) or not all(isinstance(own, str) for own in ids):
            raise InputError("delete takes a list of ids, as in delete([entry.id for entry in memory.search(...)]).")
        self._state = self._state.without(ids)

    def to_json(self) -> str:
        """The whole state, as text for `from_json`."""
        origin = {"weights": self._folder, "embedder": self._writer.embedder.name}
        return saved_text(_KIND, _SavedMemory(**origin, token_budget=self._token_budget, state=self._state))

    @classmethod
    def from_json(cls, text: str | bytes, *, token_budget: int | None = None, weights: PathLike | None = None) -> Self:
        """A memory that goes on exactly as the saved one would have.

        Args:
            text: What `to_json` returned.
            token_budget: A new budget, in the place of the saved one.
            weights: Where the trained folder is now, if it has moved.
        """
        saved = restored(_KIND, _SavedMemory, text)
        memory = cls(saved.token_budget if token_budget is None else token_budget, weights=weights or saved.weights)
        load_weights(memory._folder, saved.embedder)
        memory._state = memory._writer.fitted(saved.state)
        return memory

    def __reduce__(self) -> tuple[object, ...]:
        """Pickling and copying go through the saved text, which leaves the models out."""
        return type(self).from_json, (self.to_json(),)
