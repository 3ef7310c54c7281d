"""The language model and the compressor together: what they make of notes, and how the reader is prompted."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from permem_gen.core.seeds import seed_of
from permem_gen.llm.prompts import Prompts
from permem_gen.training.language import LanguageModel
from permem_gen.training.memfold.compressor import Compressor
from permem_gen.training.settings import TrainSettings

_COMPRESSOR = "compressor.safetensors"
_CHUNK_TOKENS = 2048


class FoldingModel(nn.Module):
    def __init__(self, language: LanguageModel, prompts: Prompts, settings: TrainSettings) -> None:
        super().__init__()
        self.language, self.prompts, self._pool = language, prompts, settings.memfold.pool
        self.backbone = language.model
        torch.manual_seed(seed_of(settings.seed, "compressor"))
        width = language.model.get_input_embeddings().embedding_dim
        self.compressor = Compressor(width, settings.memfold.vectors, settings.memfold.heads)
        self.to(language.model.device).eval()

    def save_compressor(self, folder: Path) -> None:
        save_file(self.compressor.state_dict(), folder / _COMPRESSOR)

    def load_compressor(self, folder: Path) -> None:
        self.compressor.load_state_dict(load_file(folder / _COMPRESSOR))

    @torch.no_grad()
    def states(self, notes: Sequence[str]) -> Tensor:
        """The frozen backbone's last layer, mean-pooled."""
        decoder = self.backbone.get_base_model().get_decoder()
        with self.backbone.disable_adapter():
            chunks = self.language.embed(self.language.ids("\n".join(notes))).split(_CHUNK_TOKENS)
            states = torch.cat([decoder(inputs_embeds=c[None], use_cache=False).last_hidden_state[0] for c in chunks])
        return torch.stack([part.float().mean(dim=0) for part in states.split(self._pool)])

    def from_soft(self, soft: Tensor, question: str | None) -> Tensor:
        """With no question, the reader is asked for the notes themselves."""
        prompt = self._embedded("reader/answer" if question else "reader/recite", question=question, notes=[])
        return torch.cat([soft.to(prompt.dtype), prompt])

    def from_text(self, notes: Sequence[str], question: str) -> Tensor:
        return self._embedded("reader/answer", question=question, notes=notes)

    @torch.no_grad()
    def likelihoods(self, prompts: Sequence[Tensor], replies: Sequence[str]) -> list[float]:
        """The mean log-probability of each reply's tokens."""
        log_probs, mask = self.language.log_probs(prompts, list(map(self.language.reply_ids, replies)))
        return list(((log_probs * mask).sum(dim=1) / mask.sum(dim=1)).tolist())

    def _embedded(self, prompt: str, **values: object) -> Tensor:
        return self.language.embed(self.language.prompt_ids(self.prompts.render(prompt, values)))
