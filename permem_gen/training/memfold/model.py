"""The language model and the compressor together: what they make of notes, and how the reader is prompted."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from permem_gen.benchmark.schema import Fact
from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.seeds import seed_of
from permem_gen.core.words import word_set
from permem_gen.llm.prompts import Prompts
from permem_gen.training.language import LanguageModel, Past
from permem_gen.training.memfold.compressor import Compressor, ReadNotes, WordCompressor
from permem_gen.training.settings import TrainSettings

_COMPRESSOR = "compressor.safetensors"
_CHUNK_TOKENS = 2048


class FoldingModel(nn.Module):
    def __init__(self, language: LanguageModel, prompts: Prompts, settings: TrainSettings) -> None:
        super().__init__()
        self.language, self.prompts, self._pool = language, prompts, settings.memfold.pool
        self.backbone, self.points = language.model, settings.pointing.enabled
        torch.manual_seed(seed_of(settings.seed, "compressor"))
        width = language.model.get_input_embeddings().embedding_dim
        kind = WordCompressor if settings.memfold.starts_from_words else Compressor
        self.compressor = kind(width, settings.memfold.vectors, settings.memfold.heads)
        self.to(language.model.device).eval()

    def save_compressor(self, folder: Path) -> None:
        save_file(self.compressor.state_dict(), folder / _COMPRESSOR)

    def load_compressor(self, folder: Path) -> None:
        self.compressor.load_state_dict(load_file(folder / _COMPRESSOR))

    @torch.no_grad()
    def states(self, notes: Sequence[str]) -> ReadNotes:
        decoder = self.backbone.get_base_model().get_decoder()
        with self.backbone.disable_adapter():
            chunks = self.language.embed(self.language.ids("\n".join(notes))).split(_CHUNK_TOKENS)
            states = torch.cat([decoder(inputs_embeds=c[None], use_cache=False).last_hidden_state[0] for c in chunks])
        telling = [word for note in notes for word in note.split() if not word_set(word) <= FUNCTION_WORDS]
        words = self.language.embed(self.language.ids(" " + " ".join(telling)))
        return ReadNotes(torch.stack([part.float().mean(dim=0) for part in states.split(self._pool)]), words.float())

    def having_read(self, soft: Tensor) -> Past:
        """Read once, for all the questions that are put to one memory."""
        return self.language.read(soft.to(self.backbone.dtype))

    def asking(self, question: str) -> Tensor:
        """The prompt that follows the soft vectors."""
        return self.from_text([], question)

    def from_soft(self, soft: Tensor, question: str | None) -> Tensor:
        """With no question, the reader is asked for the notes themselves."""
        prompt = self._embedded("reader/answer" if question else "reader/recite", question=question, notes=[])
        return torch.cat([soft.to(prompt.dtype), prompt])

    def from_text(self, notes: Sequence[str], question: str) -> Tensor:
        return self._embedded("reader/answer", question=question, notes=notes)

    @torch.no_grad()
    def likelihoods(self, prompts: Sequence[Tensor], replies: Sequence[str], after: Past | None = None) -> list[float]:
        """The mean log-probability of each reply's tokens."""
        log_probs, mask = self.language.log_probs(prompts, list(map(self.language.reply_ids, replies)), after=after)
        return list(((log_probs * mask).sum(dim=1) / mask.sum(dim=1)).tolist())

    def answer_losses(self, memory: Past, facts: Sequence[Fact]) -> list[float]:
        """For each fact, the mean loss of its answer's tokens."""
        prompts, answers = [self.asking(fact.probing_question) for fact in facts], [fact.answer for fact in facts]
        return [-likelihood for likelihood in self.likelihoods(prompts, answers, memory)]

    def _embedded(self, prompt: str, **values: object) -> Tensor:
        return self.language.embed(self.language.prompt_ids(self.prompts.render(prompt, values)))
