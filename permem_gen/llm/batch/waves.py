"""Gathers the calls that are ready into a wave, hands it over, and waits. All it has handed over is in the journal."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

from permem_gen.core.errors import CallFailed, PermemError
from permem_gen.llm.backend import Reply, Request, Unavailable
from permem_gen.llm.chat_api import direct_body, read_answer
from permem_gen.llm.journal import Journal
from permem_gen.llm.model import Model
from permem_gen.llm.secrets import Redactor
from permem_gen.llm.waiting import all_waiting

# OpenAI's documented limits for one batch.
MOST_LINES = 50_000
MOST_BYTES = 200_000_000


class TooLarge(Exception):
    """The provider has no room in its queue for a batch of this size."""


class Vanished(Exception):
    """The provider no longer has a batch, or its files."""


class BatchTransport(Protocol):
    async def upload(self, batch: int, model: Model, lines: bytes) -> str:
        """Put the lines where they will be read, at no cost, and name that file."""

    async def results(self, batch: int, model: Model, file: str) -> list[dict[str, Any]]:
        """Have the file run, unless that has been done, and wait for its output lines."""


class Waves:
    def __init__(self, journal: Journal, transport: BatchTransport, redactor: Redactor) -> None:
        self._journal, self._transport, self._redactor = journal, transport, redactor
        self._waiting: dict[int, tuple[Model, Request, asyncio.Future[None]]] = {}
        self._pump: asyncio.Task[None] | None = None
        self._most_lines = MOST_LINES

    async def complete(self, model: Model, request: Request, entry: int) -> Reply:
        while (result := self._journal.line(entry).result) is None:
            arrived = asyncio.get_running_loop().create_future()
            self._waiting[entry] = (model, request, arrived)
            if not self._pump or self._pump.done():
                self._pump = asyncio.create_task(self._run())
            await arrived
        line = json.loads(result)
        if not line:
            raise Unavailable("its batch ended without an answer to it")
        try:
            return read_answer(line["status"], line["body"], request, self._redactor)
        except PermemError as error:
            if not isinstance(error, CallFailed):  # the job stops, and once the cause is mended these are sent again
                self.send_again(line["status"])
            raise

    def send_again(self, status: int) -> None:
        """Every line that was refused with this HTTP status."""
        self._journal.drop_refusals(status)

    def forget(self, key: str) -> None:
        """A call's tries are kept until it ends, so that a restarted job goes through the same ones."""
        self._journal.drop_lines(key)

    async def close(self) -> None:
        if self._pump:
            self._pump.cancel()
            await asyncio.wait([self._pump])

    async def _run(self) -> None:
        while self._waiting:
            await all_waiting()
            wave, self._waiting = self._waiting, {}
            error: Exception | None = None
            try:
                await self._carry(wave)
            except Exception as raised:  # it is the waiting calls' to raise
                error = raised
            for _, _, arrived in wave.values():
                if not arrived.done():
                    arrived.set_exception(error) if error else arrived.set_result(None)

    async def _carry(self, wave: dict[int, tuple[Model, Request, "asyncio.Future[None]"]]) -> None:
        batches: dict[int, Model] = {}
        fresh: dict[object, list[tuple[int, bytes]]] = defaultdict(list)
        adapted = self._journal.adaptations()
        for entry, (model, request, _) in wave.items():
            if batch := self._journal.line(entry).batch:
                batches[batch] = model
                continue
            request = replace(request, adaptations=adapted.get((model.name, model.route.endpoint), frozenset()))
            line = {"custom_id": self._custom_id(entry), "method": "POST", "url": "/v1/chat/completions"}
            text = json.dumps(line | {"body": direct_body(request, model.settings)}, ensure_ascii=False) + "\n"
            fresh[model.route, model.settings.api_key_env].append((entry, text.encode()))
        for lines in fresh.values():
            for part in self._parts(lines):
                model = wave[part[0][0]][0]
                batches[await self._upload(model, part)] = model
                if self._most_lines < MOST_LINES:
                    break  # the provider's queue holds only one such part at a time
        outcomes = await asyncio.gather(*map(self._collect, batches, batches.values()), return_exceptions=True)
        for outcome in filter(None, outcomes):
            raise outcome

    def _parts(self, lines: list[tuple[int, bytes]]) -> Iterator[list[tuple[int, bytes]]]:
        start = size = 0
        for index, (_, line) in enumerate(lines):
            if index > start and (index - start == self._most_lines or size + len(line) > MOST_BYTES):
                yield lines[start:index]
                start, size = index, 0
            size += len(line)
        yield lines[start:]

    async def _upload(self, model: Model, lines: list[tuple[int, bytes]]) -> int:
        batch = self._journal.new_batch(model.name)
        file = await self._transport.upload(batch, model, b"".join(line for _, line in lines))
        self._journal.fill_batch(batch, file, [entry for entry, _ in lines])
        return batch

    async def _collect(self, batch: int, model: Model) -> None:
        file, _, entries = self._journal.batch(batch)
        try:
            output = {line.get("custom_id"): line for line in await self._transport.results(batch, model, file)}
        except Vanished:
            # As after a timeout, its lines may have been paid for, and are tried again.
            lost = json.dumps({"status": 504, "body": {"message": "the provider no longer has its batch"}})
            self._journal.keep_results(dict.fromkeys(entries, lost))
            return
        except TooLarge as error:
            self._journal.dissolve_batch(batch)
            if len(entries) == 1:
                raise PermemError(f"{error} Wait for the account's other batches, then run it again.") from None
            self._most_lines = len(entries) // 2
            return
        results = {entry: json.dumps(_result(output.get(self._custom_id(entry)))) for entry in entries}
        self._journal.keep_results({entry: self._redactor.reply(result) for entry, result in results.items()})

    def _custom_id(self, entry: int) -> str:
        """It holds part of the request's key, so that another job's output can never be taken for this one's."""
        return f"{entry}-{self._journal.line(entry).key[:16]}"


def _result(line: dict[str, Any] | None) -> dict[str, Any] | None:
    """An output line as a status and a body. OpenAI and vLLM put a failed line's error in different places."""
    if line is None:
        return None
    response, error = line.get("response") or {}, line.get("error")
    body = response.get("body") or (error if isinstance(error, dict) else {"message": error})
    return {"status": response.get("status_code") or 503, "body": body}
