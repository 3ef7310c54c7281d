"""The backend that the gateway sees. The model itself runs in a worker process.

A process, not a thread: OpenVINO holds the interpreter lock while it computes, cannot be interrupted
while it loads, writes to stdout, and can crash on a damaged file.
"""

import asyncio
import contextlib
import importlib.util
import itertools
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future, InvalidStateError
from queue import SimpleQueue
from typing import IO, Any

from permem_gen.core.errors import InputError, PermemError, missing_extra, suggestion
from permem_gen.llm.backend import Reply, Request
from permem_gen.llm.local import wire
from permem_gen.llm.local.models import Model, resolve

_SAMPLING_PARAMS = {"temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty", "repetition_penalty"}


class LocalBackend:
    """Fetches and loads its model at the first call, so a run that makes no call pays nothing."""

    def __init__(self, name: str) -> None:
        self._model = resolve(name)
        if not all(importlib.util.find_spec(module) for module in ("openvino_genai", "gguf")):
            raise missing_extra("local", f"The embedded model '{name}'")
        self._worker: _Worker | None = None

    async def complete(self, request: Request) -> Reply:
        for param in sorted(request.params.keys() - _SAMPLING_PARAMS):
            raise InputError(f"The embedded model has no parameter '{param}'. {suggestion(param, _SAMPLING_PARAMS)}")
        self._worker = self._worker or _Worker(self._model)
        return await self._worker.complete(request)

    async def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()


class _Worker:
    """One worker process, and the calls that wait for it."""

    def __init__(self, model: Model) -> None:
        self._label = model.label
        self._call_ids = itertools.count()
        self._waiting: dict[int, Future[Reply]] = {}
        self._failure: PermemError | None = None
        self._outbox: SimpleQueue[Any] = SimpleQueue()
        self._outbox.put(model)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "permem_gen.llm.local.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            process_group=0 if os.name == "posix" else None,  # Ctrl-C is for the parent, which then stops the worker
        )
        threading.Thread(target=self._write, args=[self._process.stdin], daemon=True).start()
        threading.Thread(target=self._read, args=[self._process.stdout], daemon=True).start()

    async def complete(self, request: Request) -> Reply:
        call_id = next(self._call_ids)
        reply = self._waiting[call_id] = Future()
        try:
            if self._failure:
                raise self._failure
            self._outbox.put(wire.Call(call_id, request))
            return await asyncio.wrap_future(reply)
        except asyncio.CancelledError:
            self._outbox.put(wire.Cancel(call_id))
            raise
        finally:
            del self._waiting[call_id]

    def stop(self) -> None:
        self._fail(PermemError(f"The embedded model {self._label} was closed."))
        self._process.kill()
        self._process.wait()

    def _write(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:  # the reading thread reports a dead worker
            for message in iter(self._outbox.get, None):
                wire.send(pipe, message)

    def _read(self, pipe: IO[bytes]) -> None:
        with contextlib.suppress(pickle.UnpicklingError), pipe:  # a worker may die in mid-message
            for message in wire.receive(pipe):
                if isinstance(message, wire.Answer):
                    self._settle(message.call_id, message.outcome())
                else:
                    self._fail(message)
        self._fail(
            PermemError(
                f"The embedded model {self._label} stopped unexpectedly (exit status {self._process.wait()}). "
                "The machine may be out of memory, or the model file damaged. Run again, or try local/smollm2-360m."
            )
        )
        self._outbox.put(None)

    def _fail(self, error: PermemError) -> None:
        self._failure = self._failure or error
        for call_id in list(self._waiting):
            self._settle(call_id, self._failure)

    def _settle(self, call_id: int, outcome: Reply | PermemError) -> None:
        with contextlib.suppress(KeyError, InvalidStateError):  # the caller has given up
            if isinstance(outcome, Reply):
                self._waiting[call_id].set_result(outcome)
            else:
                self._waiting[call_id].set_exception(outcome)
