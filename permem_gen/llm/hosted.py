"""Any model that LiteLLM can reach. Importing this module takes seconds, so it is imported only when needed."""

import copy
import logging
import os
import socket
import warnings
from typing import Any

import aiohttp
import litellm
from litellm.exceptions import BadRequestError, UnsupportedParamsError
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.litellm_core_utils.get_supported_openai_params import get_supported_openai_params
from litellm.llms.custom_httpx.async_client_cleanup import close_litellm_async_clients

from permem_gen.core.errors import InputError
from permem_gen.llm.backend import Reply, Request, Unavailable
from permem_gen.llm.chat_api import read_response, request_body
from permem_gen.llm.refusals import refusal
from permem_gen.llm.secrets import Redactor, api_key
from permem_gen.llm.settings import ModelSettings

litellm.suppress_debug_info = True
litellm.disable_hf_tokenizer_download = True
# LiteLLM's own log lines can quote a provider's error page, keys and all.
logging.getLogger("LiteLLM").disabled = True
# Its internals also warn of things that a user can do nothing about.
warnings.filterwarnings("ignore", message=".*the `ReadOnly` qualifier|coroutine '.*acompletion' was never awaited")


class HostedBackend:
    def __init__(self, settings: ModelSettings, timeout: float, redactor: Redactor) -> None:
        self._settings = settings
        self._redactor = redactor
        try:
            name, provider, _, _ = get_llm_provider(settings.model)
        except BadRequestError:
            raise InputError(
                f"'{settings.model}' is an unknown model, or names no provider. Write it as provider/model, such as "
                "openai/gpt-5-mini; for your own OpenAI-compatible server, openai/NAME with --api-base."
            ) from None
        self._takes_seed = "seed" in (get_supported_openai_params(name, provider) or [])
        self._connection = {"model": settings.model, "timeout": timeout, "max_retries": 0}
        self._connection |= _credentials(settings, provider)

    async def complete(self, request: Request) -> Reply:
        body = copy.deepcopy(request_body(request, self._settings))  # LiteLLM edits schemas in place
        if not self._takes_seed:
            del body["seed"]
        try:
            response = await litellm.acompletion(**body, **self._connection)
        except Exception as error:
            raise self._meaning(error) from None
        return read_response(response.model_dump(warnings=False), request)

    async def close(self) -> None:
        await close_litellm_async_clients()  # type: ignore[no-untyped-call]

    def _meaning(self, error: Exception) -> Exception:
        message = self._redactor.error(str(error).replace("litellm.", ""))
        if isinstance(error, UnsupportedParamsError):
            return InputError(f"a parameter is not supported ({message.split('. ')[0]}). Remove it from the config.")
        body = getattr(error, "body", None)
        codes = [type(error).__name__, getattr(error, "code", ""), body.get("code") if isinstance(body, dict) else ""]
        headers = getattr(error, "litellm_response_headers", None)
        status = getattr(error, "status_code", None) or 500
        if headers is None and status == 500:
            # A connection that broke after the request left may still be charged for.
            return Unavailable(f"no answer ({message})", maybe_billed=not _never_sent(error))
        return refusal(status, " ".join(map(str, codes)), message, (headers or {}).get("retry-after"))


def _never_sent(error: BaseException) -> bool:
    """LiteLLM wraps a failure to connect in several other errors, from whichever HTTP library it used."""
    cause = error.__cause__ or error.__context__
    return isinstance(error, aiohttp.ClientConnectorError | ConnectionRefusedError | socket.gaierror) or (
        cause is not None and _never_sent(cause)
    )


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
