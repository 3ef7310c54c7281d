"""The one way to a model: replay from the journal, or else send, validate, repair and retry."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar
from weakref import WeakValueDictionary

from permem_gen.core.errors import CallFailed, PermemError, Unfinished
from permem_gen.llm.backend import Reply, Request, Unavailable
from permem_gen.llm.batch.waves import Waves
from permem_gen.llm.journal import Place
from permem_gen.llm.ledger import CallLedger, CallResult, PendingCall
from permem_gen.llm.model import Model, RoleModels
from permem_gen.llm.replies import BadReply, visible_text
from permem_gen.llm.retries import Tries
from permem_gen.llm.settings import CallSettings

T = TypeVar("T")

_PAID_FAILURES_IN_A_ROW = 20
_TOKENS_AROUND_A_MESSAGE = 16


class Gateway:
    def __init__(
        self, ledger: CallLedger, settings: CallSettings, role_models: RoleModels, waves: Waves | None = None
    ) -> None:
        self.role_models = role_models
        self._ledger, self._settings, self._waves = ledger, settings, waves
        self._last_answer: dict[Model, float] = {}
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def call(
        self, model: Model, place: Place, request: Request, read: Callable[[str], T], priority: float = 0
    ) -> T:
        """The reply as `read` understands it. `read` raises `BadReply` to have it repaired."""
        key = _key(model, place, request)
        async with self._turns.setdefault(key, asyncio.Lock()):  # a twin in flight is waited for, not paid for
            if (text := self._ledger.reply(key, place)) is not None:
                with suppress(BadReply):
                    answer = read(text)
                    model.has_answered = True
                    return answer
            began, tries = time.monotonic(), Tries(model, request, self._settings)
            try:
                async for attempt in tries:
                    with attempt:
                        number = attempt.retry_state.attempt_number
                        answer = await self._try(
                            model, _pending(key, number, place, priority, model, tries.request), tries, read
                        )
            except (BadReply, Unavailable, PermemError) as error:
                if self._waves and isinstance(error, BadReply | Unavailable | CallFailed):
                    self._waves.forget(key)
                raise self._outcome(model, error, others_answered=self._last_answer.get(model, 0) > began) from None
        if self._waves:
            self._waves.forget(key)
        model.failures_in_a_row = 0
        return answer

    def recall(self, model: Model, place: Place, request: Request) -> str | None:
        """What `note` stored for this request."""
        return self._ledger.reply(_key(model, place, request), place)

    def note(self, model: Model, place: Place, request: Request, text: str) -> None:
        """Store one part of a batched reply under the request that would have asked for it alone."""
        self._ledger.keep(_key(model, place, request), place, model.name, text)

    async def _try(self, model: Model, pending: PendingCall, tries: Tries, read: Callable[[str], T]) -> T:
        request, sent = tries.request, CallResult(cost=0.0 if model.price else None)
        entry = await self._ledger.admit(pending)
        try:
            reply = await (
                self._waves.complete(model, request, entry) if self._waves else model.backend.complete(request)
            )
            model.has_answered, self._last_answer[model] = True, time.monotonic()
            self._ledger.answering.add(model.name)
            sent.outcome = "unusable"
            sent.reply = reply = _with_usage(reply, request, self.role_models.redactor.reply(visible_text(reply.text)))
            if model.price:
                sent.cost = model.price.of(reply.input_tokens, reply.output_tokens, reply.cached_tokens)
            answer = read(_whole(reply, request))
            sent.outcome = "good"
            return answer
        except BadReply as problem:
            tries.after_bad_reply(reply.text, problem)
            raise
        except Unavailable as error:
            sent.outcome = "unanswered" if error.maybe_billed else "refused"
            sent.throttled, sent.trouble = error.throttled, f"{model.name}: {error}"
            raise
        except PermemError as error:
            still_in_a_wave = self._waves and not isinstance(error, CallFailed)
            if sent.reply is None and not still_in_a_wave:
                sent.outcome = "refused"
            raise
        finally:
            self._ledger.settle(entry, sent)

    def _outcome(self, model: Model, error: Exception, *, others_answered: bool) -> PermemError:
        """What a call that is given up on means: a failure of its own step, or the end of the job."""
        message = f"{model.name}: {error}"
        if isinstance(error, BadReply):
            model.failures_in_a_row += 1
            if model.failures_in_a_row >= _PAID_FAILURES_IN_A_ROW:
                return Unfinished(f"Stopped, as {_PAID_FAILURES_IN_A_ROW} paid calls in a row failed. {message}.")
            return CallFailed(error.kind, f"{message}.")
        if isinstance(error, Unavailable):
            if others_answered:
                return CallFailed("unavailable", f"{message}.")
            return PermemError(f"{message}. Check --api-base and the provider's status, then run the command again.")
        if isinstance(error, CallFailed):
            if error.kind == "rejected" and not (model.has_answered or model.name in self._ledger.answering):
                return PermemError(f'{message} Check its parameters; if it takes no schema, set json_mode = "prompt".')
            return CallFailed(error.kind, message)
        return error if isinstance(error, Unfinished) else type(error)(message)  # type: ignore[return-value]


def _key(model: Model, place: Place, request: Request) -> str:
    """All that shapes a reply. The token limit does not, since a reply that met it is never kept."""
    asked = [place.user, place.stage, place.step, model.name, request.messages, request.schema, request.params]
    asked += [request.seed, request.start, request.max_sentences]  # type: ignore[list-item]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _pending(key: str, attempt: int, place: Place, priority: float, model: Model, request: Request) -> PendingCall:
    most_input = _most_input_tokens(request)
    most_cost = model.price.of(most_input, request.max_tokens) if model.price else None
    return PendingCall(key, attempt, place, model.route, priority, most_cost, most_input // 4 + request.max_tokens)


def _with_usage(reply: Reply, request: Request, text: str) -> Reply:
    """Some servers report no usage, and a call that counted as free would defeat the cap."""
    if reply.input_tokens:
        return replace(reply, text=text)
    return Reply(text, reply.finish, _most_input_tokens(request) // 4, len(reply.text.encode(errors="replace")) // 4)


def _whole(reply: Reply, request: Request) -> str:
    if reply.finish == "content_filter":
        raise CallFailed("content_filter", "the provider's content filter stopped the reply.")
    if reply.finish == "length":
        limit = f"the token limit (max_tokens = {request.max_tokens})"
        raise BadReply(f"replies keep running into {limit}. Raise max_tokens in the config", "token_limit")
    if not reply.text.strip() and not (request.start and reply.output_tokens):
        raise BadReply(
            f"replies keep coming back empty. If the model reasons, raise the token limit (max_tokens = "
            f"{request.max_tokens}) in the config",
            "empty_reply",
        )
    return reply.text


def _most_input_tokens(request: Request) -> int:
    """No tokenizer makes more tokens than there are bytes."""
    texts = [message["content"] for message in request.messages] + [request.start, json.dumps(request.schema)]
    return sum(len(text.encode()) + _TOKENS_AROUND_A_MESSAGE for text in texts)
