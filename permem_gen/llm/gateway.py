"""The one way to a model: replay from the journal, or else send, validate, repair and retry."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

from permem_gen.core.errors import CallFailed, InputError, PermemError, Unfinished
from permem_gen.llm.adaptations import remedy_for
from permem_gen.llm.backend import Reply, Request, Tokens, Unavailable
from permem_gen.llm.batch.waves import Waves
from permem_gen.llm.journal import Place
from permem_gen.llm.ledger import CallLedger, CallResult, PendingCall
from permem_gen.llm.model import Model, RoleModels
from permem_gen.llm.refusals import Rejected
from permem_gen.llm.replies import BadReply, finished_text, visible_text, without_markup
from permem_gen.llm.retries import Tries
from permem_gen.llm.settings import CallSettings

T = TypeVar("T")

_PAID_FAILURES_IN_A_ROW = 20
_TOKENS_AROUND_A_MESSAGE = 16
_TOKENS_AROUND_TOOLS = 600  # providers add instructions of their own


class ModelAccess(Protocol):
    """What a client needs of a gateway."""

    @property
    def role_models(self) -> RoleModels: ...

    async def call(
        self, model: Model, place: Place, request: Request, read: Callable[[str], T], priority: float = 0
    ) -> T: ...

    def recall(self, key: str, place: Place) -> str | None: ...

    def note(self, key: str, place: Place, author: str, text: str) -> None: ...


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
        key = call_key(model, place, request)
        async with self._turns.setdefault(key, asyncio.Lock()):  # a twin in flight is waited for, not paid for
            if (text := self._ledger.reply(key, place)) is not None:
                with suppress(BadReply):
                    answer = read(without_markup(visible_text(text), request))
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

    def recall(self, key: str, place: Place) -> str | None:
        return self._ledger.reply(key, place)

    def note(self, key: str, place: Place, author: str, text: str) -> None:
        """Journal something that is no reply: one part of a batched one, or finished work."""
        self._ledger.keep(key, place, author, text)

    async def _try(self, model: Model, pending: PendingCall, tries: Tries, read: Callable[[str], T]) -> T:
        request, sent = tries.request, CallResult(cost=0.0 if model.price else None)
        entry = await self._ledger.admit(pending)
        try:
            reply = await self._send(model, request, entry)
            model.has_answered, self._last_answer[model] = True, time.monotonic()
            self._ledger.answering.add(model.name)
            reply = replace(reply, text=self.role_models.redactor.reply(visible_text(reply.text)))
            sent = _charged(reply, request, model, pending)
            if reply.tokens:
                model.overrun = max(model.overrun, reply.tokens.output - request.max_tokens)
                model.cut_prompts.check(request, reply.tokens.input)
            answer = read(finished_text(reply, request))
            sent.outcome = "good"
            return answer
        except BadReply as problem:
            tries.after_bad_reply(sent.text, problem)
            raise
        except Unavailable as error:
            sent.outcome = "unanswered" if error.maybe_billed else "refused"
            sent.throttled, sent.trouble = error.throttled, f"{model.name}: {error}"
            raise
        except PermemError as error:
            still_in_a_wave = self._waves and not isinstance(error, CallFailed)
            if sent.outcome == "unanswered" and not still_in_a_wave:
                sent.outcome = "refused"
            elif self._waves and sent.outcome == "unusable" and still_in_a_wave:
                self._waves.forget(pending.key)  # so that it is sent again once the server is mended
            raise
        finally:
            self._ledger.settle(entry, sent)

    async def _send(self, model: Model, request: Request, entry: int) -> Reply:
        """In a form that the endpoint takes. A refusal of the form is free, and is no try."""
        while True:
            adaptations = self._ledger.adaptations(model.route)
            sent = replace(request, adaptations=adaptations) if adaptations else request
            try:
                return await (self._waves.complete(model, sent, entry) if self._waves else model.backend.complete(sent))
            except Rejected as refusal:
                if self._waves:  # a wave is written with all that is known when it leaves
                    sent = replace(request, adaptations=self._ledger.adaptations(model.route))
                if (remedy := remedy_for(refusal, sent, model.settings)) is None:
                    raise
                if self._waves:
                    self._waves.send_again(refusal.status)
                if isinstance(remedy, InputError):
                    raise remedy from None
                self._ledger.adapt(model.route, remedy)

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
                return PermemError(f"{message} It has yet to accept one, so check the model's name and its settings.")
            return CallFailed(error.kind, message)
        return error if isinstance(error, Unfinished) else type(error)(message)  # type: ignore[return-value]


def call_key(model: Model, place: Place, request: Request) -> str:
    """All that shapes a reply. The token limit does not, since a reply that met it is never kept."""
    asked = [place.user, place.stage, place.step, model.name, request.messages, request.schema, request.params]
    asked += [request.seed, request.start, request.max_sentences]  # type: ignore[list-item]
    if request.passed:
        asked.append(request.passed)
    if request.chance_of:
        asked.append(request.chance_of)
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _pending(key: str, attempt: int, place: Place, priority: float, model: Model, request: Request) -> PendingCall:
    most_input = _most_input_tokens(request)
    most_cost = model.price.most(most_input, request.max_tokens + 2 * model.overrun) if model.price else None
    return PendingCall(key, attempt, place, model.route, priority, most_cost, most_input // 4 + request.max_tokens)


def _charged(reply: Reply, request: Request, model: Model, pending: PendingCall) -> CallResult:
    """A reply that was not counted costs all that was reserved for it, and its tokens are estimated."""
    if not reply.tokens:
        guess = Tokens(_most_input_tokens(request) // 4, len(reply.text.encode()) // 4)
        return CallResult("unusable", pending.most_cost, reply.text, guess)
    if not model.price:
        return CallResult("unusable", None, reply.text, reply.tokens)
    return CallResult(
        "unusable", model.price.cost(reply.tokens), reply.text, reply.tokens, model.price.saving(reply.tokens)
    )


def _most_input_tokens(request: Request) -> int:
    """No tokenizer makes more tokens than there are bytes."""
    texts = [message["content"] for message in request.messages] + [request.start, json.dumps(request.schema)]
    if request.passed:
        texts.append(json.dumps([request.passed, [message.get("tool_calls") for message in request.messages]]))
        texts.append(" " * _TOKENS_AROUND_TOOLS)
    return sum(len(text.encode()) + _TOKENS_AROUND_A_MESSAGE for text in texts)
