"""The part of OpenAI's chat request that is passed on. The model, its sampling and its token limit are the job's."""

from typing import Annotated, Any, Literal

from jsonschema import Draft202012Validator, SchemaError
from pydantic import AfterValidator, BaseModel, Field

from permem_gen.llm.backend import Message

Schema = dict[str, Any]
_MOST_SCHEMA_PARTS = 20_000


def _self_contained(root: Schema) -> Schema:
    """With its references written out. One that recurs, or points elsewhere, allows any value."""
    parts = 0

    def inlined(node: Any, within: tuple[str, ...]) -> Any:
        nonlocal parts
        if (parts := parts + 1) > _MOST_SCHEMA_PARTS:
            raise ValueError(f"a schema may have {_MOST_SCHEMA_PARTS:,} parts")
        if isinstance(node, list):
            return [inlined(child, within) for child in node]
        if not isinstance(node, dict):
            return node
        own = {key: inlined(child, within) for key, child in node.items() if key not in ("$defs", "$dynamicRef")}
        if not isinstance(pointer := own.get("$ref"), str):
            return own
        target: Any = root if pointer.startswith("#/") and pointer not in within else {}
        for step in pointer.split("/")[1:]:
            target = target.get(step, {}) if isinstance(target.get(step), dict) else {}
        return inlined(target, (*within, pointer)) | {key: own[key] for key in own if key != "$ref"}

    schema: Schema = inlined(root, ())
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"it is no JSON schema: {error.message[:200]}") from None
    return schema


_Schema = Annotated[Schema, AfterValidator(_self_contained)]


class _TextPart(BaseModel):
    type: Literal["text"]
    text: str


class _Invocation(BaseModel):
    name: str
    arguments: str


class _ToolCall(BaseModel):
    id: str
    type: Literal["function"] = "function"
    function: _Invocation


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_TextPart] | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None

    def plain(self) -> Message:
        text = "".join(part.text for part in self.content) if isinstance(self.content, list) else self.content
        message = Message(role="system" if self.role == "developer" else self.role, content=text or "")
        if self.tool_calls:
            message["tool_calls"] = [call.model_dump() for call in self.tool_calls]
        if self.tool_call_id:
            message["tool_call_id"] = self.tool_call_id
        return message


class Function(BaseModel):
    name: str
    description: str | None = None
    parameters: _Schema = {"type": "object", "properties": {}}
    strict: bool | None = None


class _Tool(BaseModel):
    type: Literal["function"]
    function: Function


class _NamedTool(BaseModel):
    type: Literal["function"]
    function: dict[Literal["name"], str]


class _Shape(BaseModel):
    rules: _Schema = Field(alias="schema")
    strict: bool | None = None


class _Format(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Shape | None = None


class ChatRequest(BaseModel):
    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    tools: list[_Tool] | None = None
    tool_choice: Literal["auto", "none", "required"] | _NamedTool | None = None
    parallel_tool_calls: bool | None = None
    response_format: _Format | None = None
    stop: str | list[str] | None = None
    stream: bool | None = None
    n: Literal[1] | None = None

    @property
    def functions(self) -> list[Function]:
        """Those that the model may call."""
        every = [tool.function for tool in self.tools or []] if self.tool_choice != "none" else []
        choice = self.tool_choice
        return [f for f in every if f.name == choice.function.get("name")] if isinstance(choice, _NamedTool) else every

    @property
    def must_call(self) -> bool:
        return self.tool_choice not in (None, "auto", "none")
