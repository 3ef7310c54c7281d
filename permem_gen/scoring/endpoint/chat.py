"""Takes one chat request through the gateway, and gives the answer in OpenAI's form."""

import hashlib
import json
import re
from functools import partial
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from permem_gen.core.tokens import count_tokens
from permem_gen.llm.client import Client
from permem_gen.llm.replies import BadReply, read_object
from permem_gen.scoring.endpoint.requests import ChatRequest, Schema
from permem_gen.scoring.endpoint.tools_in_words import calls_schema, in_words

_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-?)[0-9a-f]{4}\1[1-7][0-9a-f]{3}\1[89ab][0-9a-f]{3}\1[0-9a-f]{12}(?![0-9a-f])")
_TOOL_FIELDS = {"tools", "tool_choice", "parallel_tool_calls"}


class ChatCall:
    """Libraries put UUIDs in their prompts. They are numbered on the way out, so that a rerun can be replayed."""

    def __init__(self, body: bytes) -> None:
        self._numbered: dict[str, str] = {}
        self._request = ChatRequest.model_validate_json(_RANDOM_ID.sub(self._number, body.decode(errors="replace")))
        self.digest = hashlib.sha256(self._request.model_dump_json().encode()).hexdigest()

    async def complete(self, client: Client) -> dict[str, Any] | list[dict[str, Any]]:
        """A completion, or the chunks of a stream. Its token counts are estimates: the results have the real ones."""
        own_ids = {number: own for own, number in self._numbered.items()}
        written = _RANDOM_ID.sub(lambda found: own_ids.get(found[0], found[0]), json.dumps(await self._reply(client)))
        reply = json.loads(written)
        message: dict[str, Any] = {"role": "assistant", "content": reply["content"] or None}
        if reply["tool_calls"]:
            message["tool_calls"] = [self._tool_call(*numbered) for numbered in enumerate(reply["tool_calls"])]
        sent, got = count_tokens(self._request.model_dump_json(exclude_none=True)), count_tokens(written)
        choice = {"index": 0, "finish_reason": "tool_calls" if reply["tool_calls"] else "stop"}
        usage = {"prompt_tokens": sent, "completion_tokens": got, "total_tokens": sent + got}
        common = {"id": f"chatcmpl-{self.digest[:24]}", "created": 0, "model": client.model.name, "usage": usage}
        if self._request.stream:
            return [common | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}]
        return common | {"object": "chat.completion", "choices": [choice | {"message": message}]}

    async def _reply(self, client: Client) -> dict[str, Any]:
        request, own = self._request, client.model.settings
        messages, functions = [message.plain() for message in request.messages], request.functions
        left_out = set() if functions else _TOOL_FIELDS
        passed = request.model_dump(include={*_TOOL_FIELDS, "stop"} - left_out, exclude_none=True)
        if plain_model := own.embedded or own.json_mode == "prompt":
            messages, passed = in_words(messages, functions, client.prompts), {}
        if functions and plain_model:
            schema = calls_schema(functions, request.must_call)
            reply = await client.send(messages, partial(read_object, partial(_fitting, schema)), schema=schema)
            return {"content": reply["content"], "tool_calls": reply["tool_calls"]}
        if functions:
            return await client.send(messages, partial(_with_tool_calls, request), passed=passed)
        if not request.response_format or request.response_format.type == "text":
            return {"content": await client.send(messages, str.strip, passed=passed), "tool_calls": []}
        shape, more = request.response_format.json_schema, {}
        if shape:
            more = {"schema": shape.rules, "strict": bool(shape.strict)}
        elif not plain_model:
            passed["response_format"] = {"type": "json_object"}
        document = await client.send(messages, partial(_document, shape.rules if shape else {}), passed=passed, **more)
        return {"content": json.dumps(document, ensure_ascii=False), "tool_calls": []}

    def _number(self, found: re.Match[str]) -> str:
        parts = [f"{len(self._numbered) + 1:08}", "0000", "4000", "8000", "0" * 12]
        return self._numbered.setdefault(found[0], found[1].join(parts))

    def _tool_call(self, index: int, call: dict[str, Any]) -> dict[str, Any]:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"], ensure_ascii=False)}
        call_id = call.get("id") or f"call_{self.digest[:16]}_{index}"
        return {"index": index, "id": call_id, "type": "function", "function": function}


def _document(schema: Schema, text: str) -> dict[str, Any]:
    return _fitting(schema, {}) if text.strip() == "{}" else read_object(partial(_fitting, schema), text)


def _fitting(schema: Schema, document: dict[str, Any]) -> dict[str, Any]:
    if error := best_match(Draft202012Validator(schema).iter_errors(document)):
        raise BadReply(f"{error.json_path}: {error.message[:200]}")
    return document


def _with_tool_calls(request: ChatRequest, text: str) -> dict[str, Any]:
    """Arguments need only be JSON, since libraries check them, and have their own ways to mend them."""
    reply: dict[str, Any] = json.loads(text)
    if request.must_call and not reply["tool_calls"]:
        raise BadReply("it calls no tool")
    for call in reply["tool_calls"]:
        if not isinstance(call.get("name"), str):
            raise BadReply("a tool call has no name")
        if not isinstance(call.get("arguments"), dict):
            call["arguments"] = _document({}, str(call.get("arguments") or "{}"))
    return reply
