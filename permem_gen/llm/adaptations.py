"""Changes to a request's form that an endpoint can call for by refusing it. None changes what the model is asked."""

import re
from typing import Any

from permem_gen.core.errors import InputError
from permem_gen.llm.backend import Request
from permem_gen.llm.catalogue import look_up
from permem_gen.llm.refusals import Rejected
from permem_gen.llm.settings import ModelSettings

ADAPTATIONS = {
    "no_seed": "takes no seed, so none is sent",
    "no_system_role": "takes no system message, so instructions open the first user message",
    "max_completion_tokens": "takes its token limit as max_completion_tokens",
    "max_tokens": "takes its token limit as max_tokens",
    "no_schema_limits": "takes no limits in a JSON schema, so those are given in the prompt",
    "no_schema": "takes no JSON schema, so it is given in the prompt",
}
_LIMITS = ("minItems", "maxItems", "minimum", "maximum")

_SEED = re.compile(r"(?:\b|_)seed\b", re.IGNORECASE)
_SYSTEM_ROLE = re.compile(
    r"system\W{0,3}(?:role|message|prompt|instruction)|role\W.{0,40}\bsystem\b|developer instruction"
    r"|roles must alternate|only (?:supports )?user and assistant roles",
    re.IGNORECASE,
)
_NOT_TAKEN = re.compile(
    r"unsupported|not support|unrecognized|unknown|not permitted|not allowed|unexpected|instead", re.IGNORECASE
)
_TOKEN_LIMIT = re.compile(r"max_(?:completion_|output_|new_)?tokens|maxOutputTokens", re.IGNORECASE)
_SCHEMA_LIMITS = re.compile(
    r"m(?:in|ax)_?Items|\b(?:minimum|maximum)\b|too many states|too complex|grammar is too large", re.IGNORECASE
)
_SCHEMA = re.compile(r"response_?format|schema|structured output|json mode|grammar|guided", re.IGNORECASE)


def remedy_for(refusal: Rejected, request: Request, settings: ModelSettings) -> str | InputError | None:
    """The next adaptation to try, if any may help; or, where the user's own setting is refused, what to tell them."""
    clues, made = refusal.clues, request.adaptations
    for name in request.params:
        if re.search(rf"\b{re.escape(name)}\b", clues):
            return InputError(f"the parameter {name} is not supported {refusal.said}. Remove it from the config.")
    wanted = []
    if _SEED.search(clues):
        wanted.append("no_seed")
    if _SYSTEM_ROLE.search(clues) and request.messages[0]["role"] == "system":
        wanted.append("no_system_role")
    if _TOKEN_LIMIT.search(clues):
        if not _NOT_TAKEN.search(clues):
            return InputError(f"max_tokens = {request.max_tokens} was refused {refusal.said}. Change it in the config.")
        wanted += ["max_completion_tokens", "max_tokens"]
    if request.schema and settings.json_mode == "schema" and (_SCHEMA.search(clues) or _SCHEMA_LIMITS.search(clues)):
        if _SCHEMA_LIMITS.search(clues):
            wanted.append("no_schema_limits")
        wanted.append("no_schema")
    limit_sent_as = token_limit_name(request, settings)
    adaptation = next((name for name in wanted if name not in made and name != limit_sent_as), None)
    if adaptation == "no_schema" and "json_mode" in settings.model_fields_set:
        return InputError(f'a JSON schema is not supported {refusal.said}. Set json_mode = "prompt" in the config.')
    return adaptation


def token_limit_name(request: Request, settings: ModelSettings) -> str:
    """OpenAI's reasoning models take the limit under a newer name, which some other servers ignore."""
    if "max_tokens" in request.adaptations:
        return "max_tokens"
    reasons = settings.model.startswith(("openai/", "azure/")) and look_up(settings).reasons
    return "max_completion_tokens" if reasons or "max_completion_tokens" in request.adaptations else "max_tokens"


def without_limits(schema: dict[str, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in schema.items() if key not in _LIMITS}
    if "properties" in schema:
        plain["properties"] = {name: without_limits(part) for name, part in schema["properties"].items()}
    if "items" in schema:
        plain["items"] = without_limits(schema["items"])
    return plain
