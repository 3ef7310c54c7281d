"""What a stage is handed to reach its models."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, Self, TypeVar, cast

from permem_gen.core.errors import CallFailed
from permem_gen.core.records import Failure
from permem_gen.core.seeds import seed_of
from permem_gen.llm.backend import Message, Request
from permem_gen.llm.forms import F, json_schema
from permem_gen.llm.gateway import ModelAccess, call_key
from permem_gen.llm.journal import Place
from permem_gen.llm.model import Model
from permem_gen.llm.prompts import CACHE_BREAK, Prompts
from permem_gen.llm.replies import read_chance, read_form
from permem_gen.llm.settings import Role

T = TypeVar("T")

# Calls with the longest chain behind them go first, so that slots stay busy to the end. Each place in the queue
# counts as a few calls, so that users still finish one after another. Planning, on which all else waits, leads.
_CALLS_PER_RANK = 4
_PLANNING_AHEAD = 1000


@dataclass(frozen=True)
class Client:
    """One model, at one place in a job. Two calls with the same prompt need different places."""

    gateway: ModelAccess
    prompts: Prompts
    seed: int
    user: str
    role: Role
    stage: str = ""
    step: str = ""
    seat: int = 0
    rank: int = 0
    """The user's place in the job's queue."""
    ahead: int = _PLANNING_AHEAD
    """How many calls must still follow this one, one after another."""

    @property
    def model(self) -> Model:
        return self.gateway.role_models[self.role][self.seat]

    def in_stage(self, stage: str) -> Self:
        return replace(self, stage=stage)

    def at(self, *steps: object) -> Self:
        return replace(self, step="/".join(filter(None, [self.step, *map(str, steps)])))

    def followed_by(self, calls: int) -> Self:
        return replace(self, ahead=calls)

    def playing(self, role: Role) -> Self:
        return replace(self, role=role, seat=0)

    def panel(self) -> list[Self]:
        """One judge for each model, since asking the same one twice adds only to the bill."""
        asked = [(model.name, model.settings.sampling) for model in self.gateway.role_models["judge"]]
        seats = [seat for seat, model in enumerate(asked) if model not in asked[:seat]]
        return [replace(self.at("judge", seat + 1), role="judge", seat=seat) for seat in seats]

    async def fill(self, form: type[F], prompt: str, **values: Any) -> F:
        request = self._request(prompt, values, schema=json_schema(form))
        return await self._call(request, partial(read_form, form))

    async def write(
        self,
        read: Callable[[str], T],
        prompt: str,
        values: Mapping[str, Any],
        *,
        history: Sequence[dict[str, str]] = (),
        start: str = "",
        max_sentences: int | None = None,
    ) -> T:
        request = self._request(prompt, values, history, start=start, max_sentences=max_sentences)
        return await self._call(request, lambda text: read(start + text))

    async def chance(self, prompt: str, **values: Any) -> float:
        """That the answer to a yes-or-no question is yes. Only the embedded model gives more than 0 or 1."""
        return await self._call(self._request(prompt, values, chance_of="Yes"), read_chance)

    async def send(self, messages: list[Message], read: Callable[[str], T], **request: Any) -> T:
        """For prompts that a library or a plugin brings. `request` has further fields of a `Request`."""
        return await self._call(self._request_of(messages, **request), read)

    def recall(self, prompt: str, **values: Any) -> str | None:
        return self.gateway.recall(call_key(self.model, self._place, self._request(prompt, values)), self._place)

    def note(self, answer: str, prompt: str, **values: Any) -> None:
        """Store one part of a batched reply under the request that would have asked for it alone."""
        key = call_key(self.model, self._place, self._request(prompt, values))
        self.gateway.note(key, self._place, self.model.name, answer)

    @property
    def _place(self) -> Place:
        return Place(self.user, self.stage, self.step)

    def _request(
        self, prompt: str, values: Mapping[str, Any], history: Sequence[dict[str, str]] = (), **more: Any
    ) -> Request:
        messages = cast(list[Message], self.prompts.render(prompt, values, history))
        parts = messages[-1]["content"].split(CACHE_BREAK)
        messages[-1]["content"] = "".join(parts)
        return self._request_of(messages, cache_breaks=tuple(accumulate(map(len, parts[:-1]))), **more)

    def _request_of(self, messages: list[Message], **more: Any) -> Request:
        seed = seed_of(self.seed, self.user, self.stage, self.step)
        return Request(messages, seed, self.model.max_tokens, params=self.model.settings.sampling, **more)

    async def _call(self, request: Request, read: Callable[[str], T]) -> T:
        return await self.gateway.call(self.model, self._place, request, read, _CALLS_PER_RANK * self.rank - self.ahead)


async def together(steps: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run steps at once. After a failed call the others finish, being paid for; any other error cancels them."""

    async def contained(step: Coroutine[Any, Any, T]) -> T | CallFailed:
        try:
            return await step
        except CallFailed as failure:
            return failure

    steps = list(steps)
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(contained(step)) for step in steps]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    finally:
        for step in steps:
            step.close()  # one that was cancelled before it began would warn that it was never awaited
    results = []
    for task in tasks:
        if isinstance(result := task.result(), CallFailed):
            raise result
        results.append(result)
    return results


async def or_failure(step: Coroutine[Any, Any, T], stage: str, session_id: int | None = None) -> T | Failure:
    try:
        return await step
    except CallFailed as error:
        return Failure(stage=stage, session_id=session_id, kind=error.kind, message=str(error))
