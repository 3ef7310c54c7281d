"""The online gate of one user."""

import os
from typing import Self

from permem_gen.application.messages import Date, Messages, chat_of
from permem_gen.application.saving import Saved, restored, saved_text
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import InputError
from permem_gen.scoring.gates.recurrence.gates import GateHistory
from permem_gen.scoring.gates.recurrence.weights import STORED_FROM, load_weights

_KIND = "SessionGate"
_NAME = "recurrence"


class _SavedGate(Saved):
    history: GateHistory


class SessionGate:
    """Says whether a chat is worth storing, from the chat and this user's earlier ones. `load_gate` makes one."""

    def __init__(self, folder: str = "") -> None:
        self._folder, self._weights = folder, load_weights(folder, None)
        self._history = GateHistory()

    def decide(self, messages: Messages, date: Date = None) -> bool:
        """Whether to store a finished chat. Call it once for each chat, in order, since the gate remembers them.

        Args:
            messages: OpenAI-style messages, each with a `role` and a `content`.
            date: The day of the chat, as a date or in ISO 8601. The default is today.
        """
        self._history, chance = self._after(messages, date)
        return chance >= STORED_FROM

    def probability(self, messages: Messages, date: Date = None) -> float:
        """The chance that a chat is worth storing. It is not remembered, so ask before `decide`, which stores from 0.4.

        Args:
            messages: OpenAI-style messages, each with a `role` and a `content`.
            date: The day of the chat, as a date or in ISO 8601. The default is today.
        """
        return self._after(messages, date)[1]

    def to_json(self) -> str:
        """The whole state, as text for `from_json`."""
        saved = _SavedGate(weights=self._folder, embedder=self._weights.embedder, history=self._history)
        return saved_text(_KIND, saved)

    @classmethod
    def from_json(cls, text: str | bytes, *, weights: PathLike | None = None) -> Self:
        """A gate that goes on exactly as the saved one would have.

        Args:
            text: What `to_json` returned.
            weights: Where the trained folder is now, if it has moved.
        """
        saved = restored(_KIND, _SavedGate, text)
        gate = cls(os.fspath(weights or saved.weights))
        load_weights(gate._folder, saved.embedder)
        gate._history = saved.history
        return gate

    def __reduce__(self) -> tuple[object, ...]:
        """Pickling and copying go through the saved text, which leaves the models out."""
        return type(self).from_json, (self.to_json(),)

    def _after(self, messages: Messages, date: Date) -> tuple[GateHistory, float]:
        if not (chat := chat_of(messages, date)).turns:
            return self._history, 0.0
        return self._history.after(chat, self._weights, embedder(self._weights.embedder))


def load_gate(name_or_folder: PathLike = _NAME) -> SessionGate:
    """A gate for one user, who is new to it. It calls no LLM.

    Args:
        name_or_folder: `"recurrence"`, or a folder that `permem-gen train recurrence` wrote.
    """
    if name_or_folder == _NAME:
        return SessionGate()
    folder = os.fspath(name_or_folder).removeprefix(f"{_NAME}:")
    if not folder or not typed_path(folder).is_dir():
        raise InputError(
            f"'{folder}' is neither '{_NAME}' nor a folder that `permem-gen train recurrence` wrote. "
            "The other gates need labels, later chats or an LLM, and run only in `gate` and `evaluate`."
        )
    return SessionGate(folder)
