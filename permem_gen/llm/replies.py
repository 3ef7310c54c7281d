"""Finds the answer in what a model sent back."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import jsonlines
from pydantic import ValidationError

from permem_gen.core.errors import CallFailed
from permem_gen.llm.backend import Reply, Request
from permem_gen.llm.forms import F
from permem_gen.llm.markup import TEMPLATE_TOKEN, final_text, markup_in

T = TypeVar("T")

_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
_OBJECT_START = re.compile(r'\{\s*"')
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)
_PROBABILITY = re.compile(r"0\.\d+|1\.0+")
_TOOL_ARGUMENTS = ("arguments", "parameters", "input")
_NEAR_THE_LIMIT = 0.9
_DECODER = json.JSONDecoder(strict=False)


class BadReply(Exception):
    """A reply that cannot be used. The message is written so that the model can mend it."""

    def __init__(self, problem: str, kind: str = "invalid_reply") -> None:
        super().__init__(problem)
        self.kind = kind


def visible_text(text: str) -> str:
    """The reply without its reasoning, and without characters that a UTF-8 file cannot hold."""
    return _UNSTORABLE.sub("", final_text(text))


def finished_text(reply: Reply, request: Request) -> str:
    """Raises unless the model ended the reply itself, and it is clean."""
    limit = f"the token limit (max_tokens = {request.max_tokens})"
    if reply.finish == "content_filter":
        raise CallFailed("content_filter", "the provider's content filter stopped the reply.")
    if reply.finish == "broken_off":
        raise BadReply("replies keep breaking off before their end. Check the server's log", "broken_off")
    if reply.finish == "length":
        problem = f"replies keep running into {limit}. Raise max_tokens in the config"
        if reply.tokens and reply.tokens.output < request.max_tokens * _NEAR_THE_LIMIT:
            size = reply.tokens.input + reply.tokens.output
            problem += f", or the server's context size, as this one ended at {size:,} tokens with its prompt"
        raise BadReply(problem, "token_limit")
    if not reply.text.strip() and not (request.start and reply.tokens and reply.tokens.output):
        raise BadReply(
            f"replies keep coming back empty. If the model reasons, raise {limit} in the config", "empty_reply"
        )
    return without_markup(reply.text, request)


def without_markup(text: str, request: Request) -> str:
    if not request.schema and (markup := markup_in(text)):
        raise BadReply(
            f"replies keep holding {markup}. Check the server's chat template and reasoning parser", "markup"
        )
    return text


def read_chance(text: str) -> float:
    """From a backend that gives the probability, or else from the model's own yes or no."""
    if answer := _YES_OR_NO.match(text):
        return float(answer[1].lower() == "yes")
    if _PROBABILITY.fullmatch(text):
        return float(text)
    raise BadReply("the reply must begin with Yes or No")


def read_form(form: type[F], text: str) -> F:
    def filled(document: dict[str, Any]) -> F:
        try:
            return form.model_validate(document)
        except ValidationError as error:
            raise BadReply(_describe(error)) from None

    return read_object(filled, text)


def read_object(accept: Callable[[dict[str, Any]], T], text: str) -> T:
    """The last JSON object in the text that `accept` takes, wherever it stands and however it is wrapped."""
    problem = None
    try:
        for document in reversed(list(_objects(text))):
            for candidate in _unwrapped(document):
                try:
                    return accept(_storable(candidate))
                except BadReply as error:
                    problem = problem or str(error)
    except RecursionError:
        problem = "the JSON is nested too deeply"
    raise BadReply(problem or "the reply holds no valid JSON object")


def _objects(text: str) -> Iterator[dict[str, Any]]:
    position = 0
    while opening := _OBJECT_START.search(text, position):
        try:
            document, position = _DECODER.raw_decode(text, opening.start())
        except ValueError as error:
            position = max(getattr(error, "pos", 0), opening.end())
        else:
            yield document


def _unwrapped(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield document
    for key, value in document.items():
        if len(document) == 1 or key in _TOOL_ARGUMENTS:
            for inner in _objects(value) if isinstance(value, str) else [value]:
                if isinstance(inner, dict):
                    yield from _unwrapped(inner)


def _storable(value: Any) -> Any:
    if isinstance(value, str):
        return _UNSTORABLE.sub("", TEMPLATE_TOKEN.sub("", value))
    if isinstance(value, dict):
        return {_storable(key): _storable(inner) for key, inner in value.items()}
    return [_storable(inner) for inner in value] if isinstance(value, list) else value


def _describe(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, details['loc']))}: {details['msg']}" for details in error.errors()[:4])


def json_lines(data: bytes) -> list[dict[str, Any]]:
    """The objects of a batch's JSONL file. A line that was cut off is left out, as one that never ran would be."""
    return list(jsonlines.Reader(data.splitlines()).iter(type=dict, skip_invalid=True))
