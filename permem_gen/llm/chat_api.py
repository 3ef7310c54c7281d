"""OpenAI's chat format, which LiteLLM and self-hosted servers both speak."""

import json
from typing import Any

from permem_gen.llm.backend import Reply, Request, Unavailable
from permem_gen.llm.catalogue import look_up
from permem_gen.llm.refusals import refusal
from permem_gen.llm.secrets import Redactor
from permem_gen.llm.settings import ModelSettings


def request_body(request: Request, settings: ModelSettings) -> dict[str, Any]:
    """All but the model's name."""
    messages = [message.copy() for message in request.messages]
    body = {**request.params, "messages": messages, "max_tokens": request.max_tokens, "seed": request.seed}
    if request.schema and settings.json_mode == "schema":
        shape = {"name": "reply", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    elif request.schema:
        messages[-1]["content"] += f"\n\nReply with JSON that follows this schema:\n{json.dumps(request.schema)}"
    if request.start:
        # Few providers continue a reply that has been begun, so ask for it in words.
        messages[-1]["content"] += f"\n\nYour message has begun with these words. Write only the rest.\n{request.start}"
    return body


def direct_body(request: Request, settings: ModelSettings) -> dict[str, Any]:
    """The whole body, for a server that is reached without LiteLLM."""
    body = request_body(request, settings)
    if look_up(settings.model).reasons:  # OpenAI's reasoning models take the limit under another name
        body["max_completion_tokens"] = body.pop("max_tokens")
    extra = body.pop("extra_body", {})
    return {"model": settings.model.partition("/")[2], **body, **extra}


def read_answer(
    status: int, document: dict[str, Any], request: Request, redactor: Redactor, retry_after: str | None = None
) -> Reply:
    """A server's answer, which may be an error."""
    if status == 200 and not document.get("error"):
        return read_response(document, request)
    details = document["error"] if isinstance(document.get("error"), dict) else document
    code, message = f"{details.get('code')} {details.get('type')}", str(details.get("message") or details)
    raise refusal(status, code, redactor.error(message), retry_after)


def read_response(response: Any, request: Request) -> Reply:
    try:
        return _reply(response, request)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unavailable("the answer was not a chat completion", maybe_billed=True) from None


def _reply(response: Any, request: Request) -> Reply:
    choice, usage = response["choices"][0], response.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if request.schema and message.get("tool_calls"):
        arguments = message["tool_calls"][0]["function"]["arguments"]
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    text = text.strip()
    if request.start and text:
        text = " " + text.removeprefix(request.start).lstrip()
    return Reply(
        text=text,
        finish="content_filter"
        if message.get("refusal")
        else finish
        if finish in ("length", "content_filter")
        else "stop",
        input_tokens=int(usage.get("prompt_tokens") or 0),
        output_tokens=int(usage.get("completion_tokens") or 0),
        cached_tokens=int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
    )
