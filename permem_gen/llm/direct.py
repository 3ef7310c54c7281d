"""A self-hosted OpenAI-compatible server, reached without LiteLLM's milliseconds of work for each call."""

import json
import urllib.request
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from permem_gen.llm.backend import Reply, Request
from permem_gen.llm.chat_api import direct_body, read_answer
from permem_gen.llm.refusals import broken_connection
from permem_gen.llm.secrets import Redactor, api_key
from permem_gen.llm.settings import ModelSettings


class DirectBackend:
    def __init__(self, settings: ModelSettings, timeout: float, redactor: Redactor) -> None:
        provider = settings.model.partition("/")[0]
        self._settings, self._timeout, self._redactor = settings, timeout, redactor
        address = urlsplit(settings.api_base)
        path = address.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = address._replace(path=path).geturl()
        bypassed = urllib.request.proxy_bypass(address.hostname or "")
        self._proxy = None if bypassed else urllib.request.getproxies().get(address.scheme)
        key = api_key(settings, provider)
        self._headers = {"Authorization": f"Bearer {key}"} if key and not address.username else {}
        self._session: aiohttp.ClientSession | None = None

    async def complete(self, request: Request) -> Reply:
        body = direct_body(request, self._settings)
        try:
            async with self._open().post(self._url, json=body, proxy=self._proxy, allow_redirects=False) as response:
                page = (await response.read()).decode(errors="replace")
        except (aiohttp.ClientError, TimeoutError) as error:
            words = self._redactor.error(str(error).replace(urlsplit(self._url).netloc, ""))
            raise broken_connection(error, words) from None
        return read_answer(response.status, _json(page), request, self._redactor, response.headers.get("Retry-After"))

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> aiohttp.ClientSession:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), headers=self._headers, timeout=aiohttp.ClientTimeout(self._timeout)
        )
        return self._session


def _json(page: str) -> dict[str, Any]:
    try:
        document = json.loads(page)
    except (ValueError, RecursionError):
        document = None
    return document if isinstance(document, dict) else {"message": page}
