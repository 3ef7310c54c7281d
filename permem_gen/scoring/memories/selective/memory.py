"""`--memory selective`. `selective:DIR` has the weights that `train selective` wrote to DIR."""

from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.memories.selective.state import SelectiveState
from permem_gen.scoring.memories.selective.weights import load_weights
from permem_gen.scoring.memories.selective.writing import SelectiveWriter
from permem_gen.scoring.protocol import Chat, Entry, Tools


class Selective:
    """Each parameter switches off one part, to show what it adds."""

    english_only = True
    takes_argument = True

    def __init__(self, tools: Tools, history: bool = True, trimming: bool = True, replacement: bool = True) -> None:
        weights, budgets = load_weights(tools.argument, tools.embedder.name), (tools.token_budget, tools.budget)
        self._writer = SelectiveWriter(weights, tools.embedder, *budgets, history, trimming, replacement)
        self._state = SelectiveState()

    @classmethod
    def check_argument(cls, argument: str, embedder: Embedder) -> None:
        load_weights(argument, embedder.name)

    def write(self, chat: Chat) -> None:
        self._state = self._writer.after(self._state, chat)

    def entries(self) -> list[Entry]:
        return self._state.entries()

    def delete(self, ids: list[str]) -> None:
        self._state = self._state.without(ids)
