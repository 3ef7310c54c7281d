"""A Perceiver-style resampler whose latents are carried from one session to the next."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

_HEAD_WIDTH = 64
_LAYERS = 2
_SESSIONS_WITH_GRADIENTS = 3


class ReadNotes(NamedTuple):
    states: Tensor
    """The frozen backbone's last layer, mean-pooled."""
    words: Tensor
    """The input embeddings of their tokens, less those of function words."""


class Compressor(nn.Module):
    def __init__(self, model_width: int, vectors: int, heads: int) -> None:
        super().__init__()
        width = heads * _HEAD_WIDTH
        self.queries = nn.Parameter(torch.randn(vectors, width))
        self.inlet = nn.Sequential(nn.LayerNorm(model_width), nn.Linear(model_width, width))
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, heads, 4 * width, dropout=0.0, batch_first=True, norm_first=True)
            for _ in range(_LAYERS)
        )
        self.projector = nn.Sequential(nn.Linear(width, model_width), nn.LayerNorm(model_width))
        self.scale = nn.Parameter(torch.tensor(0.02))

    def fold(self, latents: Tensor | None, read: ReadNotes) -> Tensor:
        """Takes in one session's notes. The latents are all that is kept of those before."""
        folded = self.queries if latents is None else self.queries + latents
        notes = self.inlet(read.states)
        for layer in self.layers:
            folded = layer(folded, notes)
        return nn.functional.layer_norm(folded, folded.shape[-1:])

    def soft(self, latents: Tensor | None) -> Tensor:
        """What the reader is given. An empty memory is all zeros, as the null control is."""
        vectors: Tensor = self.scale * self.projector(self.queries if latents is None else latents)
        return vectors * (latents is not None)

    def forward(self, history: Iterable[ReadNotes]) -> Tensor:
        latents = None
        for read in history:
            latents = self.fold(latents, read)
        return self.soft(latents)

    def last_parts(self) -> list[nn.Parameter]:
        return [*self.layers[-1].parameters(), *self.projector.parameters(), self.scale]


class WordCompressor(Compressor):
    """Each vector starts as one of the notes' newest tokens, which a reader can already read. The resampler adds to it.

    A row of its memory is a latent, followed by that token's embedding.
    """

    def fold(self, latents: Tensor | None, read: ReadNotes) -> Tensor:
        count, width = self.queries.shape
        if latents is None:
            latents = read.words.new_zeros(count, width + read.words.shape[1])
        words = torch.cat([latents[:, width:], read.words])[-count:]
        return torch.cat([super().fold(latents[:, :width] + self.inlet(words), read), words], dim=1)

    def soft(self, latents: Tensor | None) -> Tensor:
        if latents is None:
            return super().soft(None)
        width = self.queries.shape[1]
        return latents[:, width:] + super().soft(latents[:, :width])

    def forward(self, history: Iterable[ReadNotes]) -> Tensor:
        """The words carry the earlier sessions, so only the last few folds need gradients."""
        sessions, latents = list(history), None
        for left, read in zip(range(len(sessions), 0, -1), sessions, strict=True):
            with torch.set_grad_enabled(torch.is_grad_enabled() and left <= _SESSIONS_WITH_GRADIENTS):
                latents = self.fold(latents, read)
        return self.soft(latents)
