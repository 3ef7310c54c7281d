"""How often and how soon one call is tried again, and what is changed for the next try."""

import json
import random
from collections import Counter
from dataclasses import replace

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from permem_gen.llm.backend import Message, Request, Unavailable
from permem_gen.llm.model import Model
from permem_gen.llm.replies import BadReply
from permem_gen.llm.settings import CallSettings

# Bad replies are paid for, and those cut off at the token limit cost the most.
_BAD_REPLIES = 6
_CUT_OFF_REPLIES = 4
# An endpoint that has never answered is more likely wrong than down.
_RETRIES_BEFORE_FIRST_ANSWER = 4
_THROTTLED_SECONDS = 1800
_THROTTLED_SECONDS_BEFORE_FIRST_ANSWER = 120
_LONGEST_BACKOFF = 60
_RETRY_TEMPERATURE = 0.7


class Tries:
    def __init__(self, model: Model, request: Request, settings: CallSettings) -> None:
        self._model = model
        self._original = self.request = request
        self._retries, self._in_waves = settings.retries, settings.in_waves
        self._setbacks: Counter[str] = Counter()

    def __aiter__(self) -> AsyncRetrying:
        retry = retry_if_exception_type((Unavailable, BadReply))
        return AsyncRetrying(retry=retry, wait=self._pause, stop=self._give_up, reraise=True).__aiter__()

    def after_bad_reply(self, text: str, problem: BadReply) -> None:
        """Show the model what was wrong, if it said anything; and where luck is all that can help, change the seed."""
        self._setbacks.update(["bad", problem.kind])
        request = self._original
        if problem.kind == "invalid_reply":
            note = f"That reply cannot be used: {problem}. Send the whole reply again, corrected."
            if request.schema:
                note += f" It must be one JSON object that follows this schema:\n{json.dumps(request.schema)}"
            repair: list[Message] = [{"role": "assistant", "content": text}, {"role": "user", "content": note}]
            request = replace(request, messages=request.messages + repair, cache_breaks=())
        if self._setbacks["bad"] > 1 or problem.kind == "markup" or self._model.settings.embedded:
            request = replace(request, seed=request.seed + self._setbacks["bad"])
        if self._model.settings.embedded:  # greedy decoding would only fall into the same loop again
            warmer = max(request.params.get("temperature", 0), _RETRY_TEMPERATURE)
            request = replace(request, params=request.params | {"temperature": warmer})
        self.request = request

    def _pause(self, state: RetryCallState) -> float:
        error = _error(state)
        if not isinstance(error, Unavailable):
            return 0
        kind = "throttled" if error.throttled and not self._in_waves else "unavailable"
        self._setbacks[kind] += 1
        if self._in_waves:
            return 0  # the next wave is wait enough
        backoff = min(0.25 * 2.0 ** min(self._setbacks[kind], 10), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
        return error.retry_after * random.uniform(1, 1.2) if error.retry_after else backoff

    def _give_up(self, state: RetryCallState) -> bool:
        error, known = _error(state), self._model.has_answered
        if not isinstance(error, Unavailable):
            return self._setbacks["bad"] >= _BAD_REPLIES or self._setbacks["token_limit"] >= _CUT_OFF_REPLIES
        if state.upcoming_sleep > _THROTTLED_SECONDS:
            return True
        if error.throttled and not self._in_waves:
            return state.idle_for > (_THROTTLED_SECONDS if known else _THROTTLED_SECONDS_BEFORE_FIRST_ANSWER)
        return self._setbacks["unavailable"] > min(
            self._retries, self._retries if known else _RETRIES_BEFORE_FIRST_ANSWER
        )


def _error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None
