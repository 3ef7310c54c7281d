"""The two gates. `name:DIR` gives either of them the weights that `train recurrence` wrote to DIR."""

from collections import deque

from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.gates.recurrence.reading import ChatFeatures, read
from permem_gen.scoring.gates.recurrence.threads import REMEMBERED_CHATS, with_hindsight
from permem_gen.scoring.gates.recurrence.weights import load_weights
from permem_gen.scoring.protocol import Chat, Tools


class _Fitted:
    english_only = True
    takes_argument = True

    def __init__(self, tools: Tools) -> None:
        self._embedder = tools.embedder
        self._weights = load_weights(tools.argument, self._embedder.name)

    @classmethod
    def check_argument(cls, argument: str, embedder: Embedder) -> None:
        load_weights(argument, embedder.name)

    def _stores(self, readings: list[ChatFeatures], *, hindsight: bool) -> list[bool]:
        model = self._weights.model_for(readings)
        return [bool(store) for store in model.stores(readings, with_hindsight(readings), hindsight=hindsight)]


class Recurrence(_Fitted):
    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._so_far: deque[ChatFeatures] = deque(maxlen=REMEMBERED_CHATS)

    def decide(self, chat: Chat) -> bool:
        self._so_far.append(read(chat, self._embedder))
        return self._stores(list(self._so_far), hindsight=False)[-1]


class RecurrenceHindsight(_Fitted):
    def decide_all(self, chats: list[Chat]) -> list[bool]:
        return self._stores([read(chat, self._embedder) for chat in chats], hindsight=True) if chats else []
