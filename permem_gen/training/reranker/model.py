"""The reranker, and RMM with it."""

import asyncio
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from permem_gen.scoring.memories.rmm import Rmm
from permem_gen.scoring.protocol import Entry, Tools
from permem_gen.training.models import TrainedModel, trained

RETRIEVED = 20

_FILE = "reranker.safetensors"


class Reranker(nn.Module):
    """Untrained, it leaves the retriever's order as it is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_query = nn.Parameter(torch.zeros(width, width))
        self.of_entry = nn.Parameter(torch.zeros(width, width))

    def forward(self, query: Tensor, entries: Tensor) -> Tensor:
        return (entries + entries @ self.of_entry.T) @ (query + self.of_query @ query)

    @torch.no_grad()
    def order(self, query: Tensor, entries: Tensor) -> list[int]:
        return list(self(query, entries).argsort(descending=True, stable=True).tolist())

    def save(self, folder: Path) -> None:
        save_file(self.state_dict(), folder / _FILE)


class RerankedRmm(Rmm):
    disabled = ("raw turns beside the summaries", "online updates of the reranker")

    def __init__(self, tools: Tools) -> None:
        super().__init__(tools)
        self._reranker = _loaded(trained(Path(tools.argument)))

    async def search(self, query: str, k: int) -> list[Entry]:
        found = await super().search(query, max(k, RETRIEVED))
        vectors = torch.from_numpy(await asyncio.to_thread(self._embedder, [query, *(entry.text for entry in found)]))
        return [found[index] for index in self._reranker.order(vectors[0], vectors[1:])[:k]]


@cache
def _loaded(model: TrainedModel) -> Reranker:
    saved = load_file(model.folder / _FILE)
    reranker = Reranker(len(saved["of_query"]))
    reranker.load_state_dict(saved)
    return reranker
