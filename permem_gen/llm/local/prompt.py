"""Turns a request into the tokens and the settings that OpenVINO takes."""

import re
from typing import Any

import openvino_genai as genai

from permem_gen.llm.backend import Request
from permem_gen.llm.local.facts import Facts
from permem_gen.llm.local.grammar import grammar

_SEAM = "\ufdd0"  # a code point that Unicode reserves for a program's internal use


class PromptEncoder:
    def __init__(self, tokenizer: genai.Tokenizer, facts: Facts) -> None:
        self._tokenizer = tokenizer
        self._bos = [tokenizer.get_bos_token_id()] if facts.starts_with_bos else []
        spellings = [re.escape(token) for token in facts.control_tokens if len(token.strip()) > 1]
        self._control_token = re.compile("|".join(spellings) or "(?!)")

    def encode(self, request: Request) -> list[int]:
        history = [{"role": turn["role"], "content": self._as_text(turn["content"])} for turn in request.messages]
        prompt = self._tokenizer.apply_chat_template(history, add_generation_prompt=True)
        prompt += self._as_text(request.start)
        tokens = [token for piece in prompt.split(_SEAM) if piece for token in self._tokens(piece)]
        return tokens if tokens[:1] == self._bos else self._bos + tokens

    def _as_text(self, content: str) -> str:
        """Puts a seam inside anything spelled like a control token, so that its halves are encoded apart."""
        valid = content.encode(errors="replace").decode()
        return self._control_token.sub(lambda spelling: spelling[0][0] + _SEAM + spelling[0][1:], valid)

    def _tokens(self, text: str) -> list[int]:
        encoded = self._tokenizer.encode(text, add_special_tokens=False)
        return list(encoded.input_ids.data[0].tolist())


def generation_config(request: Request) -> genai.GenerationConfig:
    if request.chance_of:  # the word is forced, and OpenVINO reports the probability that it had before that
        forced = genai.StructuredOutputConfig(regex=re.escape(request.chance_of))
        return genai.GenerationConfig(max_new_tokens=1, logprobs=1, structured_output_config=forced)
    settings: dict[str, Any] = {name: value for name, value in request.params.items() if value is not None}
    sampling = settings.get("temperature") != 0
    if not sampling:
        settings = {name: value for name, value in settings.items() if name.endswith("_penalty")}
    if request.schema is not None:
        settings["structured_output_config"] = genai.StructuredOutputConfig(grammar=grammar(request.schema))
    return genai.GenerationConfig(
        max_new_tokens=request.max_tokens, do_sample=sampling, rng_seed=request.seed % 2**32, **settings
    )
