"""Reads a prompt once, and takes each choice from the odds of the next word at the end of its line."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, cast

import torch
from torch import Tensor, nn

from permem_gen.llm.backend import Reply, Request, Tokens
from permem_gen.llm.prompts import Prompts
from permem_gen.training.language import LanguageModel, Messages
from permem_gen.training.serving import ServedPolicy


@dataclass(frozen=True)
class Question:
    """A prompt, and the choices that are to be made on its last lines."""

    ids: tuple[int, ...]
    line_ends: tuple[int, ...]
    options: tuple[tuple[str, tuple[str, ...]], ...]
    """For each field of the form, its name and its options."""


class Pointer:
    def __init__(self, language: LanguageModel, trained_layers: int, remembered_prompts: int = 0) -> None:
        self._language = language
        self._decoder = language.model.get_base_model().get_decoder()
        self._frozen = max(0, len(self._decoder.layers) - trained_layers)
        self._below = lru_cache(remembered_prompts)(self._frozen_states)
        self._direction = cache(self._direction_of)

    def question(self, messages: Messages, schema: dict[str, Any]) -> Question:
        fields, language = schema["properties"], self._language
        lines = messages[-1]["content"].split("\n")
        opening = language.tokenizer.apply_chat_template(
            [*messages[:-1], {"role": "user", "content": "\0"}], tokenize=False
        )
        ids, ends = language.ids(opening.rpartition("\0")[0]), []
        for number, line in enumerate(lines):
            ids += language.ids(f"\n{line}" if number else line)
            ends.append(len(ids) - 1)
        asked = next(iter(fields.values()))["minItems"]
        options = tuple((name, tuple(field["items"]["enum"])) for name, field in fields.items())
        return Question(tuple(ids), tuple(ends[-asked:]), options)

    def log_probs(self, question: Question) -> dict[str, Tensor]:
        """For each field, lines by options."""
        below = self._below(question.ids)
        with self._only(self._decoder.layers[self._frozen :], self._decoder.norm):
            states = self._decoder(inputs_embeds=below, use_cache=False).last_hidden_state[0, list(question.line_ends)]
        return {
            name: (states.float() @ torch.stack(list(map(self._direction, options))).T).log_softmax(dim=-1)
            for name, options in question.options
        }

    @torch.no_grad()
    def likeliest(self, question: Question) -> dict[str, list[str]]:
        odds = self.log_probs(question)
        return {name: [options[index] for index in odds[name].argmax(dim=-1)] for name, options in question.options}

    @torch.no_grad()
    def _frozen_states(self, ids: tuple[int, ...]) -> Tensor:
        with self._only(self._decoder.layers[: self._frozen], nn.Identity()):
            states: Tensor = self._decoder(
                inputs_embeds=self._language.embed(list(ids))[None], use_cache=False
            ).last_hidden_state
        return states

    def _direction_of(self, option: str) -> Tensor:
        """Its product with a state is the word's logit, or the mean logit of the word's tokens."""
        rows: Tensor = self._language.model.get_output_embeddings().weight[self._language.ids(f" {option}")]
        return rows.detach().float().mean(dim=0)

    @contextmanager
    def _only(self, layers: nn.ModuleList, norm: nn.Module) -> Iterator[None]:
        whole = self._decoder.layers, self._decoder.norm
        self._decoder.layers, self._decoder.norm = layers, norm
        try:
            yield
        finally:
            self._decoder.layers, self._decoder.norm = whole


class ServedPointer(ServedPolicy):
    def __init__(self, name: str, language: LanguageModel, prompts: Prompts, trained_layers: int) -> None:
        super().__init__(name, language, prompts, most_chars=0)
        self._pointer = Pointer(language, trained_layers)

    def _complete(self, request: Request) -> Reply:
        question = self._pointer.question(cast(Messages, request.messages), request.schema or {})
        self._room_after(question.ids)
        reply = json.dumps(self._pointer.likeliest(question))
        return Reply(reply, "stop", Tokens(len(question.ids), len(question.line_ends)))
