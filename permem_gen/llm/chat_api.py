"""OpenAI's chat format, which LiteLLM and self-hosted servers both speak."""

import json
from itertools import pairwise
from typing import Any, Literal

from permem_gen.llm.adaptations import token_limit_name, without_limits
from permem_gen.llm.backend import Reply, Request, Unavailable
from permem_gen.llm.markup import final_text
from permem_gen.llm.refusals import refusal
from permem_gen.llm.secrets import Redactor
from permem_gen.llm.settings import ModelSettings
from permem_gen.llm.token_counts import read_tokens

# As providers word them. A reply that ends for any other reason, or for none, broke off.
_FINISHED = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "tool_calls", "tool_use", "tool_call"}
_AT_A_LIMIT = {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
_CACHE_MARKER = {"cache_control": {"type": "ephemeral"}}


def request_body(request: Request, settings: ModelSettings) -> dict[str, Any]:
    """All but the model's name."""
    adapted = request.adaptations
    messages: list[dict[str, Any]] = [dict(message) for message in request.messages]
    body = {**request.params, **request.passed, "messages": messages}
    body[token_limit_name(request, settings)] = request.max_tokens
    if "no_seed" not in adapted:
        body["seed"] = request.seed
    if request.schema:
        enforced = settings.json_mode == "schema" and "no_schema" not in adapted
        schema = without_limits(request.schema) if "no_schema_limits" in adapted else request.schema
        if enforced:
            shape = {"name": "reply", "strict": request.strict, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        if not enforced or schema != request.schema:
            messages[-1]["content"] += f"\n\nReply with JSON that follows this schema:\n{json.dumps(request.schema)}"
    if request.start:
        # Few providers continue a reply that has been begun, so ask for it in words.
        messages[-1]["content"] += f"\n\nYour message has begun with these words. Write only the rest.\n{request.start}"
    if "no_system_role" in adapted and messages[0]["role"] == "system":
        instructions = messages.pop(0)["content"]
        messages[0]["content"] = f"{instructions}\n\n{messages[0]['content']}"
    elif needs_cache_markers(settings):
        _mark_for_cache(messages, request.cache_breaks)
    return body


def needs_cache_markers(settings: ModelSettings) -> bool:
    """Other providers cache the start of a prompt unasked."""
    return "claude" in (settings.base_model or settings.model) and not settings.model.startswith("openai/")


def _mark_for_cache(messages: list[dict[str, Any]], breaks: tuple[int, ...]) -> None:
    """The cache is looked up only where a block ends, so each break ends one."""
    if messages[0]["role"] == "system":
        messages[0]["content"] = [{"type": "text", "text": messages[0]["content"], **_CACHE_MARKER}]
    if breaks:
        text = messages[-1]["content"]
        blocks = [{"type": "text", "text": text[start:end]} for start, end in pairwise([0, *breaks, len(text)])]
        blocks[len(breaks) - 1] |= _CACHE_MARKER
        messages[-1]["content"] = [block for block in blocks if block["text"].strip()]


def direct_body(request: Request, settings: ModelSettings) -> dict[str, Any]:
    """The whole body, for a server that is reached without LiteLLM."""
    body = request_body(request, settings)
    extra = body.pop("extra_body", {})
    return {"model": settings.model.partition("/")[2], **body, **extra}


def read_answer(
    status: int, document: dict[str, Any], request: Request, redactor: Redactor, retry_after: str | None = None
) -> Reply:
    """A server's answer, which may be an error. Some send one with status 200, and the real status as its code."""
    if not (error := document.get("error")) and status == 200:
        return read_response(document, request)
    if status == 200 and isinstance(error, dict) and isinstance(error.get("code"), int):
        status = error["code"]
    raise refusal(status, document, redactor, retry_after)


def read_response(response: Any, request: Request) -> Reply:
    try:
        choice = response["choices"][0]
        return Reply(_text(choice["message"], request), _finish(choice), read_tokens(response.get("usage")))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Unavailable("the answer was not a chat completion", maybe_billed=True) from None


def _text(message: Any, request: Request) -> str:
    text = message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if "tools" in request.passed and (text.strip() or message.get("tool_calls")):
        calls = [{"id": call.get("id"), **call["function"]} for call in message.get("tool_calls") or []]
        return json.dumps({"content": final_text(text).strip(), "tool_calls": calls}, ensure_ascii=False)
    if request.schema and message.get("tool_calls"):
        arguments = message["tool_calls"][0]["function"]["arguments"]
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    elif request.schema and not text.strip():
        # A server that enforces a schema from the first token can file the whole form as reasoning.
        text = message.get("reasoning_content") or message.get("reasoning") or ""
    if request.start and (text := final_text(text).strip()):
        return " " + str(text).removeprefix(request.start).lstrip()
    return str(text.strip())


def _finish(choice: Any) -> Literal["stop", "length", "content_filter", "broken_off"]:
    reason = str(choice.get("finish_reason")).lower()
    if choice["message"].get("refusal") or reason in ("content_filter", "refusal", "sensitive"):
        return "content_filter"
    if reason in _AT_A_LIMIT:
        return "length"
    return "stop" if reason in _FINISHED and not choice.get("error") else "broken_off"
