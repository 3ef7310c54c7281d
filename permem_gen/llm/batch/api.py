"""Waves through an OpenAI-style batch API."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import openai
from openai.types import Batch
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from permem_gen.core.errors import InputError, PermemError
from permem_gen.llm.backend import Unavailable
from permem_gen.llm.batch.waves import TooLarge, Vanished
from permem_gen.llm.journal import Journal
from permem_gen.llm.model import Model
from permem_gen.llm.refusals import broken_connection, refusal
from permem_gen.llm.replies import json_lines
from permem_gen.llm.secrets import Redactor, api_key
from permem_gen.llm.settings import CallSettings

T = TypeVar("T")

_ENDED = ("completed", "expired", "cancelled", "failed")
_FIRST_POLL, _SLOWEST_POLL = 0.1, 60
_RECENT_BATCHES = 1000


class ApiTransport:
    def __init__(self, journal: Journal, settings: CallSettings, redactor: Redactor) -> None:
        self._journal, self._settings, self._redactor = journal, settings, redactor

    async def upload(self, batch: int, model: Model, lines: bytes) -> str:
        async with self._client(model) as client:
            send = partial(client.files.create, file=(f"wave-{batch:04}.jsonl", lines), purpose="batch")
            return (await self._patiently(send, uploading=True)).id

    async def results(self, batch: int, model: Model, file: str) -> list[dict[str, Any]]:
        async with self._client(model) as client:
            remote = await self._patiently(partial(self._submitted, client, batch, file))
            pause = _FIRST_POLL
            while (state := await self._patiently(partial(client.batches.retrieve, remote))).status not in _ENDED:
                await asyncio.sleep(pause)
                pause = min(1.5 * pause, _SLOWEST_POLL)
            if state.status == "failed":
                raise self._failure(state, batch)
            # An expired or cancelled batch still gives, and charges for, the lines that it finished.
            files = [name for name in (state.output_file_id, state.error_file_id) if name]
            contents = [await self._patiently(partial(client.files.content, name)) for name in files]
            return [line for content in contents for line in json_lines(content.content)]

    async def _submitted(self, client: openai.AsyncOpenAI, batch: int, file: str) -> str:
        """The provider's id for the batch."""
        remote = self._journal.batch(batch).remote
        if remote == "":
            remote = await _batch_of(client, file)
        if not remote:
            self._journal.name_batch(batch, "")
            created = client.batches.create(
                input_file_id=file, endpoint="/v1/chat/completions", completion_window="24h"
            )
            remote = (await created).id
        self._journal.name_batch(batch, remote)
        return remote

    def _failure(self, state: Batch, batch: int) -> Exception:
        errors = (state.errors and state.errors.data) or []
        said = self._redactor.error("; ".join(f"{error.code}: {error.message}" for error in errors[:3]))
        if "token_limit_exceeded" in said:
            return TooLarge(f"the provider's batch queue is full ({said}).")
        self._journal.dissolve_batch(batch)
        return PermemError(f"the provider refused batch {state.id} ({said}). Mend that, and run the command again.")

    async def _patiently(self, step: Callable[[], Awaitable[T]], *, uploading: bool = False) -> T:
        async def once() -> T:
            try:
                return await step()
            except openai.APIStatusError as error:
                if error.status_code in (404, 410) and not uploading:
                    raise Vanished from None
                raise refusal(error.status_code, error.body or error.message, self._redactor) from None
            except openai.APIError as error:
                raise broken_connection(error, self._redactor.error(error.message)) from None

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable),
            stop=stop_after_attempt(self._settings.retries + 1),
            wait=wait_exponential(0.25, max=_SLOWEST_POLL),
            reraise=True,
        )
        try:
            return await retrying(once)
        except (Unavailable, PermemError) as error:
            raise PermemError(
                f"the batch API failed: {error} What was submitted is collected by the next run."
            ) from None

    def _client(self, model: Model) -> openai.AsyncOpenAI:
        own, provider = model.settings, model.name.partition("/")[0]
        key = api_key(own, provider)
        if not own.api_base and (provider != "openai" or not (key or "OPENAI_BASE_URL" in os.environ)):
            raise InputError("--batch needs --api-base, or an openai/ model and OPENAI_API_KEY.")
        timeout = self._settings.timeout
        return openai.AsyncOpenAI(api_key=key or "none", base_url=own.api_base or None, timeout=timeout, max_retries=0)


async def _batch_of(client: openai.AsyncOpenAI, file: str) -> str | None:
    looked_at = 0
    async for batch in client.batches.list(limit=100):
        if batch.input_file_id == file:
            return batch.id
        if (looked_at := looked_at + 1) == _RECENT_BATCHES:
            break
    return None
