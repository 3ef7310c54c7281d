"""Continuous batching: each step reads some prompt tokens and writes one token for every running call."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import openvino
import openvino_genai as genai
from openvino_genai.py_openvino_genai import GenerationHandle

from permem_gen.core.errors import InputError, PermemError
from permem_gen.llm.backend import Reply, Request, Tokens
from permem_gen.llm.local import sentences
from permem_gen.llm.local.facts import Facts
from permem_gen.llm.local.models import CONTEXT_TOKENS
from permem_gen.llm.local.prefixes import BLOCK_TOKENS, Prefixes, block_keys
from permem_gen.llm.local.prompt import PromptEncoder, generation_config
from permem_gen.llm.local.wire import Answer, Call, Overflow, cause

_CACHE_TOKENS = 30_720
_TOKENS_PER_STEP = 512
_MOST_RUNNING = 16
_MOST_TOKENS_A_SENTENCE = 80


@dataclass
class _Job:
    request: Request
    prompt: list[int]
    blocks: list[int]
    written: list[int] = field(default_factory=list)
    log_chance: float = 0.0
    """Of what is written. OpenVINO gives it only where a request asks for a chance."""

    @property
    def most_tokens(self) -> int:
        return len(self.prompt) + self.request.max_tokens


class InferenceEngine:
    def __init__(self, folder: Path, answer: Callable[[Answer], None]) -> None:
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching = True
        scheduler.num_kv_blocks = _CACHE_TOKENS // BLOCK_TOKENS
        scheduler.max_num_batched_tokens = _TOKENS_PER_STEP
        try:
            facts = Facts.load(folder)
            self._pipeline = genai.ContinuousBatchingPipeline(folder, scheduler, "CPU")
        except (RuntimeError, OSError, ValueError) as error:
            raise PermemError(f"Cannot load the model: {cause(error)} Delete {folder} to have it rebuilt.") from error
        self._tokenizer = self._pipeline.get_tokenizer()
        self._encoder = PromptEncoder(self._tokenizer, facts)
        self._context_tokens = min(facts.context_tokens, CONTEXT_TOKENS)
        self._prefixes = Prefixes(scheduler.num_kv_blocks)
        self._answer = answer
        self._waiting: dict[int, _Job] = {}
        self._running: dict[int, tuple[_Job, GenerationHandle]] = {}

    @property
    def idle(self) -> bool:
        return not (self._waiting or self._running)

    def submit(self, call: Call) -> None:
        try:
            prompt = self._encoder.encode(call.request)
        except RuntimeError as error:
            refusal = InputError(f"The model's chat template does not accept these messages: {cause(error)}")
            self._answer(Answer(call.call_id, refusal))
            return
        job = _Job(call.request, prompt, block_keys(prompt))
        if job.most_tokens <= self._context_tokens:
            self._waiting[call.call_id] = job
            return
        overflow = Overflow(
            f"A prompt of at least {len(prompt)} tokens and a reply of up to {call.request.max_tokens} "
            f"do not fit the model's context of {self._context_tokens}."
        )
        self._answer(Answer(call.call_id, overflow))

    def cancel(self, call_id: int) -> None:
        self._waiting.pop(call_id, None)
        if running := self._running.pop(call_id, None):
            running[1].cancel()

    def step(self) -> None:
        self._admit()
        if self._running:
            self._pipeline.step()
        for call_id, (job, handle) in list(self._running.items()):
            if reply := self._collect(job, handle):
                del self._running[call_id]
                self._answer(Answer(call_id, reply))

    def _admit(self) -> None:
        """OpenVINO looks in its cache only when a call is added, so a call waits for a prefix that is under way."""
        under_way = {block for job, _ in self._running.values() if not job.written for block in job.blocks}
        for call_id, job in list(self._waiting.items()):
            if len(self._running) >= _MOST_RUNNING:
                return
            if under_way.isdisjoint(self._prefixes.missing(job.blocks)):
                under_way.update(job.blocks)
                self._start(call_id, self._waiting.pop(call_id))

    def _start(self, call_id: int, job: _Job) -> None:
        prompt = openvino.Tensor(np.array([job.prompt], dtype=np.int64))
        try:
            self._running[call_id] = job, self._pipeline.add_request(call_id, prompt, generation_config(job.request))
        except (RuntimeError, TypeError) as error:
            refusal = InputError(f"The embedded model cannot use the parameters {job.request.params}: {cause(error)}")
            self._answer(Answer(call_id, refusal))

    def _collect(self, job: _Job, handle: GenerationHandle) -> Reply | None:
        """Takes in the call's new tokens, and gives its reply if they complete it."""
        finish: Literal["stop", "length"] = "stop"
        while handle.can_read():
            for output in handle.read().values():
                if not job.written:
                    self._prefixes.add(job.blocks)
                job.written += output.generated_ids
                job.log_chance += sum(output.generated_log_probs)
                if output.finish_reason == genai.GenerationFinishReason.LENGTH:
                    finish = "length"
        status = handle.get_status()
        if status == genai.GenerationStatus.IGNORED:
            raise PermemError("The embedded model ran out of room for its calls. Run again with a lower --concurrency.")
        if (enough := self._enough_sentences(job)) is not None:
            handle.stop()
            return Reply(enough, "stop", Tokens(len(job.prompt), len(job.written)))
        if status == genai.GenerationStatus.RUNNING:
            return None
        if job.request.chance_of:
            return Reply(f"{math.exp(job.log_chance):.6f}", "stop", Tokens(len(job.prompt), len(job.written)))
        return Reply(self._text(job), finish, Tokens(len(job.prompt), len(job.written)))

    def _enough_sentences(self, job: _Job) -> str | None:
        request = job.request
        if not (request.max_sentences and job.written) or request.schema is not None:
            return None
        if len(job.written) >= _MOST_TOKENS_A_SENTENCE * request.max_sentences:  # it runs on without a full stop
            return self._text(job)
        return sentences.cut(self._text(job), request.max_sentences)

    def _text(self, job: _Job) -> str:
        """Some tokenizers drop a leading space, so a continuation is decoded behind the prompt's last token."""
        lead = job.prompt[-1:] if job.request.start else []
        text = self._tokenizer.decode(lead + job.written)
        return str(text.removeprefix(self._tokenizer.decode(lead)) if lead else text)
