"""Tool calls for a model that has none: the tools are described in the prompt, and the calls come back as a form."""

import json
from typing import Any

from permem_gen.llm.backend import Message
from permem_gen.llm.prompts import Prompts
from permem_gen.scoring.endpoint.requests import Function, Schema


def in_words(messages: list[Message], functions: list[Function], prompts: Prompts) -> list[Message]:
    plain = []
    for message in messages:
        role, text = message["role"], message["content"]
        if calls := message.get("tool_calls"):
            text = json.dumps({"tool_calls": [call["function"] for call in calls], "content": text}, ensure_ascii=False)
        plain.append(Message(role="user" if role == "tool" else role, content=text))
    if functions:
        plain[-1]["content"] += "\n\n" + prompts.render("memory/tools", {"functions": functions})[-1]["content"]
    return plain


def calls_schema(functions: list[Function], must_call: bool) -> Schema:
    calls = [_object(name={"type": "string", "enum": [f.name]}, arguments=f.parameters) for f in functions]
    listed = {"type": "array", "items": {"anyOf": calls}, "minItems": int(must_call)}
    return _object(tool_calls=listed, content={"type": "string"})


def _object(**properties: Any) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}
