"""A Perceiver-style resampler whose latents are carried from one session to the next."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_HEAD_WIDTH = 64
_LAYERS = 2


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

    def fold(self, latents: Tensor | None, states: Tensor) -> Tensor:
        """Takes in one session's notes. The latents are all that is kept of those before."""
        folded = self.queries if latents is None else self.queries + latents
        notes = self.inlet(states)
        for layer in self.layers:
            folded = layer(folded, notes)
        return nn.functional.layer_norm(folded, folded.shape[-1:])

    def soft(self, latents: Tensor | None) -> Tensor:
        """What the reader is given. An empty memory is all zeros, as the null control is."""
        vectors: Tensor = self.scale * self.projector(self.queries if latents is None else latents)
        return vectors * (latents is not None)

    def forward(self, history: Iterable[Tensor]) -> Tensor:
        latents = None
        for states in history:
            latents = self.fold(latents, states)
        return self.soft(latents)

    def last_parts(self) -> list[nn.Parameter]:
        return [*self.layers[-1].parameters(), *self.projector.parameters(), self.scale]
