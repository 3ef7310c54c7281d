"""Puts a model of our own behind the gateway, so that its replies are journalled and checked like any other's."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import llguidance
import llguidance.hf
import numpy as np
import torch
from torch import Tensor

from permem_gen.core.errors import CallFailed
from permem_gen.llm.backend import Reply, Request, Tokens
from permem_gen.llm.client import Client
from permem_gen.llm.model import Model
from permem_gen.llm.prices import FREE
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import ModelSettings
from permem_gen.llm.waiting import CountedThreads
from permem_gen.training.language import LanguageModel, Messages

T = TypeVar("T")

_MOST_TOKENS = 4096

# One call at a time, so that a reply never depends on what else was in its batch.
_THREAD = CountedThreads(1)


async def in_turn(work: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work, *arguments)


class ServedPolicy:
    """Decodes greedily, within the request's schema, as a provider does for the prompted systems."""

    def __init__(self, name: str, language: LanguageModel, prompts: Prompts, most_chars: int) -> None:
        self._language, self._prompts, self._most_chars = language, prompts, most_chars
        self._context: int = language.model.config.get_text_config().max_position_embeddings
        self._model = Model(name, ModelSettings(model=name), self, FREE, _MOST_TOKENS, self._context)

    def in_place_of(self, client: Client) -> Client:
        given = {field.name: getattr(client, field.name) for field in fields(client)}
        return replace(_OwnClient(**given, own=self._model), prompts=self._prompts)

    async def complete(self, request: Request) -> Reply:
        return await in_turn(self._complete, request)

    async def close(self) -> None:
        """The weights stay loaded for the next user."""

    def _complete(self, request: Request) -> Reply:
        language = self._language
        prompt = language.prompt_ids(cast(Messages, request.messages))
        room = self._room_after(prompt)
        schema = _bounded(request.schema, self._most_chars)
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, overrides={"whitespace_flexible": False})
        within = _Within(llguidance.LLMatcher(self._vocabulary, grammar, log_level=0))
        [reply] = language.sample([language.embed(prompt)], min(room, request.max_tokens), logits_processor=[within])
        ended = reply[-1] == language.tokenizer.eos_token_id
        return Reply(language.text(reply), "stop" if ended else "length", Tokens(len(prompt), len(reply)))

    def _room_after(self, prompt: Sequence[int]) -> int:
        if len(prompt) >= self._context:
            raise CallFailed("context_overflow", f"a prompt of {len(prompt):,} tokens does not fit its context.")
        return self._context - len(prompt)

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(self._language.tokenizer)


@dataclass(frozen=True, kw_only=True)
class _OwnClient(Client):
    own: Model

    @property
    def model(self) -> Model:
        return self.own


@dataclass(frozen=True)
class _Within:
    """A logits processor for one reply."""

    matcher: llguidance.LLMatcher

    def __call__(self, so_far: Tensor, scores: Tensor) -> Tensor:
        if so_far.shape[1]:
            self.matcher.consume_token(int(so_far[0, -1]))
        bits = np.frombuffer(self.matcher.compute_bitmask(), dtype=np.uint8)
        allowed = np.unpackbits(bits, count=scores.shape[1], bitorder="little").astype(bool)
        return scores.masked_fill(~torch.from_numpy(allowed).to(scores.device), -torch.inf)


def _bounded(schema: Any, most_chars: int) -> Any:
    """A small model can repeat itself for ever."""
    if not isinstance(schema, dict):
        return schema
    limit = {"maxLength": most_chars} if schema.get("type") == "string" and "enum" not in schema else {}
    return {key: _bounded(inner, most_chars) for key, inner in schema.items()} | limit
