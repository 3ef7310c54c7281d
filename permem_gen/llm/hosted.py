"""Any model that LiteLLM can reach. Importing this module takes seconds, so it is imported only when needed."""

import copy
import logging
import os
import re
import warnings
from typing import Any

import litellm
from litellm.exceptions import BadRequestError, UnsupportedParamsError
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.llms.custom_httpx.async_client_cleanup import close_litellm_async_clients

from permem_gen.core.errors import InputError
from permem_gen.llm.backend import Reply, Request
from permem_gen.llm.chat_api import read_response, request_body
from permem_gen.llm.refusals import broken_connection, refusal
from permem_gen.llm.secrets import Redactor, api_key
from permem_gen.llm.settings import ModelSettings

litellm.suppress_debug_info = True
litellm.disable_hf_tokenizer_download = True
# LiteLLM's own log lines can quote a provider's error page, keys and all.
logging.getLogger("LiteLLM").disabled = True
# Its internals also warn of things that a user can do nothing about.
warnings.filterwarnings("ignore", message=".*the `ReadOnly` qualifier|coroutine '.*acompletion' was never awaited")

_OWN_FINISH_REASON = re.compile(
    r'"(?:finish_?reason|stop_?reason|done_reason|done(?=":\s*false))":\s*"?(\w+)', re.IGNORECASE
)


class HostedBackend:
    def __init__(self, settings: ModelSettings, timeout: float, redactor: Redactor) -> None:
        self._settings = settings
        self._redactor = redactor
        try:
            _, provider, _, _ = get_llm_provider(settings.model)
        except BadRequestError:
            raise InputError(
                f"'{settings.model}' is an unknown model, or names no provider. Write it as provider/model, such as "
                "openai/gpt-5.4-mini; for your own OpenAI-compatible server, openai/NAME with --api-base."
            ) from None
        self._connection = {"model": settings.model, "timeout": timeout, "max_retries": 0}
        self._connection |= _credentials(settings, provider)
        if settings.base_model:
            self._connection["base_model"] = settings.base_model

    async def complete(self, request: Request) -> Reply:
        body = copy.deepcopy(request_body(request, self._settings))  # LiteLLM edits schemas in place
        pages: list[Any] = [None]
        try:
            response = await litellm.acompletion(
                **body, **self._connection, logger_fn=lambda call: pages.append(call.get("original_response"))
            )
        except Exception as error:
            raise self._meaning(error) from None
        document = response.model_dump(warnings=False)
        for choice in document["choices"]:
            # LiteLLM calls every reason that it does not know "stop", and several errors too.
            if choice["finish_reason"] == "stop" and (own := _OWN_FINISH_REASON.search(str(pages[-1]))):
                choice["finish_reason"] = own[1]
        return read_response(document, request)

    async def close(self) -> None:
        await close_litellm_async_clients()  # type: ignore[no-untyped-call]

    def _meaning(self, error: Exception) -> Exception:
        words = str(error).replace("litellm.", "")
        if isinstance(error, UnsupportedParamsError):
            return refusal(400, re.split(r"\.\s", words)[0], self._redactor)
        headers = getattr(error, "litellm_response_headers", None)
        status = getattr(error, "status_code", None) or 500
        if headers is None and status == 500:
            return broken_connection(error, self._redactor.error(words))
        details = body if isinstance(body := getattr(error, "body", None), dict) else {}
        page = {"kind": type(error).__name__, "details": details, "param": details.get("param"), "message": words}
        return refusal(status, page, self._redactor, (headers or {}).get("retry-after"))


def _credentials(settings: ModelSettings, provider: str) -> dict[str, Any]:
    key, variable = api_key(settings, provider), f"{provider.upper()}_API_KEY"
    own_server = settings.api_base or (
        provider == "openai" and os.environ.keys() & {"OPENAI_BASE_URL", "OPENAI_API_BASE"}
    )
    if not key and own_server and provider == "openai":
        key = "none"  # the client insists on a key, though a private server may not
    if not key and not own_server and litellm.validate_environment(settings.model)["missing_keys"] == [variable]:
        raise InputError(f"{settings.model} needs an API key. Set {variable} in the environment or in .env.")
    return {name: value for name, value in {"api_key": key, "api_base": settings.api_base}.items() if value}
