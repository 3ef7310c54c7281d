"""The two gates. `name:DIR` gives either of them the weights that `train recurrence` wrote to DIR."""

from typing import Self

from pydantic import model_validator

from permem_gen.core.embeddings import Embedder
from permem_gen.core.records import Record
from permem_gen.scoring.fitted import FittedWeights
from permem_gen.scoring.gates.recurrence.reading import PastChat, read, require_alike
from permem_gen.scoring.gates.recurrence.weights import STORED_FROM, GateModel, load_weights
from permem_gen.scoring.protocol import Chat, Tools


class GateHistory(Record):
    """All that the online gate knows of a user."""

    chats: list[PastChat] = []
    scores: list[float] = []

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        if len(self.chats) != len(self.scores):
            raise ValueError("it does not have a score for each chat")
        require_alike(self.chats)
        return self

    def after(self, chat: Chat, weights: FittedWeights[GateModel], embedder: Embedder) -> tuple["GateHistory", float]:
        """With this chat too, and the chance that it is worth storing."""
        reading = read(chat, embedder)
        chats = [*self.chats, reading.past]
        model = weights.model_for(past.fingerprint for past in chats)
        scores = [*self.scores, float(model.manner(reading.manner))]
        later = GateHistory(chats=chats[-model.remembered_chats :], scores=scores[-model.remembered_chats :])
        return later, float(model.chances(later.chats, later.scores, hindsight=False)[-1])


class _Fitted:
    english_only = True
    takes_argument = True

    def __init__(self, tools: Tools) -> None:
        self._embedder = tools.embedder
        self._weights = load_weights(tools.argument, self._embedder.name)

    @classmethod
    def check_argument(cls, argument: str, embedder: Embedder) -> None:
        load_weights(argument, embedder.name)


class Recurrence(_Fitted):
    """With `history=False` it goes by each chat alone, which shows what history adds."""

    def __init__(self, tools: Tools, history: bool = True) -> None:
        super().__init__(tools)
        self._history = GateHistory() if history else None

    def decide(self, chat: Chat) -> bool:
        if self._history is None:
            reading = read(chat, self._embedder)
            return self._weights.model_for([reading.past.fingerprint]).chance_alone(reading.manner) >= STORED_FROM
        self._history, chance = self._history.after(chat, self._weights, self._embedder)
        return chance >= STORED_FROM


class RecurrenceHindsight(_Fitted):
    def decide_all(self, chats: list[Chat]) -> list[bool]:
        if not chats:
            return []
        readings = [read(chat, self._embedder) for chat in chats]
        model = self._weights.model_for(reading.past.fingerprint for reading in readings)
        scores = [float(model.manner(reading.manner)) for reading in readings]
        chances = model.chances([reading.past for reading in readings], scores, hindsight=True)
        return [bool(chance >= STORED_FROM) for chance in chances]
