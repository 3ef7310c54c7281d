"""One instance's server. It listens on loopback from when its address is first asked for, and takes one token."""

import asyncio
import base64
import json
import secrets
import socket
import threading
from collections import Counter
from concurrent.futures import Future
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import CallFailed, PermemError
from permem_gen.core.files import first_error
from permem_gen.core.tokens import count_tokens, decode_tokens
from permem_gen.llm.client import Client
from permem_gen.scoring.plugins.metering import SystemMeter

if TYPE_CHECKING:
    from aiohttp import web

_MOST_BYTES = 32_000_000
_Tokens = list[Annotated[int, Field(ge=0, lt=100_256)]]


class _EmbeddingRequest(BaseModel):
    input: str | list[str] | _Tokens | list[_Tokens]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: Annotated[int, Field(ge=1, le=8192)] | None = None

    @property
    def texts(self) -> list[str]:
        """LangChain sends tokens in the place of text."""
        given: Any = self.input
        items = [given] if isinstance(given, str) or (given and isinstance(given[0], int)) else given
        return [item if isinstance(item, str) else decode_tokens(item) for item in items]


class Endpoint:
    def __init__(self, client: Client, embedder: Embedder, meter: SystemMeter) -> None:
        self.token = f"permem-{secrets.token_urlsafe(24)}"
        self._client, self._embedder, self._meter = client, embedder, meter
        self._loop, self._lock = asyncio.get_running_loop(), threading.Lock()
        self._url = ""
        self._runner: Future[web.ServerRunner] | None = None
        self._answered: Counter[str] = Counter()
        self._handlers: set[asyncio.Task[Any]] = set()
        self._error: PermemError | None = None
        self._refusal = ""

    @property
    def url(self) -> str:
        """It may be asked for on any thread. Connections queue at the socket until the job's loop serves them."""
        with self._lock:
            if not self._runner:
                listener = socket.create_server(("127.0.0.1", 0))
                self._url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
                self._runner = asyncio.run_coroutine_threadsafe(self._serve(listener), self._loop)
        return self._url

    def take_error(self) -> PermemError | None:
        """The first call that failed since this was last asked, or a refusal that no good request followed."""
        refused = CallFailed("plugin_error", f"tools.base_url refused a request: {self._refusal}")
        error, self._error, self._refusal = self._error or (refused if self._refusal else None), None, ""
        return error

    async def aclose(self) -> None:
        if self._runner:
            for handler in self._handlers:
                handler.cancel()
            await (await asyncio.wrap_future(self._runner)).cleanup()

    async def _serve(self, listener: socket.socket) -> "web.ServerRunner":
        from aiohttp import web

        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        return runner

    async def _handle(self, request: "web.BaseRequest") -> "web.Response":
        from aiohttp import web

        self._handlers.add(task := request.task)
        try:
            status, answer = await self._answer(request)
        finally:
            self._handlers.discard(task)
        if request.method == "POST" and status not in (200, 401):
            self._refusal = answer
        if isinstance(answer, list):
            events = "".join(f"data: {event}\n\n" for event in [*map(json.dumps, answer), "[DONE]"])
            return web.Response(text=events, content_type="text/event-stream")
        if isinstance(answer, str):
            answer = {"error": {"message": answer, "type": "invalid_request_error"}}
        return web.json_response(answer, status=status, headers={"x-should-retry": "false"})

    async def _answer(self, request: "web.BaseRequest") -> tuple[int, Any]:
        """A status with a document, the events of a stream, or what is wrong."""
        given = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
            return 401, "Give tools.api_key as the API key."
        if (request.content_length or 0) > _MOST_BYTES:
            return 413, f"A request may have {_MOST_BYTES:,} bytes."
        body = await request.clone(client_max_size=_MOST_BYTES).read()
        try:
            match request.method, request.path.removeprefix("/v1"):
                case "POST", "/chat/completions":
                    return 200, await self._chat(body, request)
                case "POST", "/embeddings":
                    return 200, await self._embeddings(_EmbeddingRequest.model_validate_json(body))
                case "GET", "/models":
                    return 200, {"object": "list", "data": [{"id": self._client.model.name, "object": "model"}]}
        except ValidationError as error:
            return 400, f"permem-gen cannot pass this request on ({first_error(error)})."
        except PermemError as error:
            self._error = self._error or error
            return 400, str(error)
        return 404, "permem-gen serves /chat/completions, /embeddings and /models. Set the client to use those."

    async def _chat(self, body: bytes, request: "web.BaseRequest") -> Any:
        from permem_gen.scoring.endpoint.chat import ChatCall

        call = ChatCall(body)
        # Asking again after an answer is asking for a new one. Asking again after hanging up is not.
        repeats = self._answered[call.digest]
        answer = await call.complete(self._client.at("again", repeats) if repeats else self._client)
        self._refusal = ""
        if request.transport and not request.transport.is_closing():
            self._answered[call.digest] = repeats + 1
        return answer

    async def _embeddings(self, asked: _EmbeddingRequest) -> dict[str, Any]:
        import numpy as np

        texts, data = asked.texts, []
        self._meter.embedded += len(texts)
        for index, vector in enumerate(await asyncio.to_thread(self._embedder, texts)):
            if size := asked.dimensions:
                vector = np.pad(vector, (0, size))[:size]
                vector /= np.linalg.norm(vector)
            packed = base64.b64encode(vector.tobytes()).decode() if asked.encoding_format == "base64" else None
            data.append({"object": "embedding", "index": index, "embedding": packed or vector.tolist()})
        usage = dict.fromkeys(["prompt_tokens", "total_tokens"], sum(map(count_tokens, texts)))
        return {"object": "list", "model": self._embedder.name, "data": data, "usage": usage}
