"""Turns an application's messages into a chat."""

import datetime
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from permem_gen.benchmark.formats.times import time_of
from permem_gen.benchmark.formats.unlabelled import exchanges_of
from permem_gen.core.errors import InputError
from permem_gen.scoring.protocol import Chat

Messages = Iterable[Mapping[str, Any] | BaseModel]
Date = datetime.date | str | None

MOST_CHARACTERS = 200_000
_NOT_SPEECH = ("function_call", "reasoning")  # items of OpenAI's Responses API, which have no role
_SHAPE = 'Give a list such as [{"role": "user", "content": "..."}].'


def chat_of(messages: Messages, date: Date) -> Chat:
    """System and tool messages, and parts that are not text, are left out. So a chat may have no turns."""
    if isinstance(messages, str | bytes | Mapping | BaseModel) or not isinstance(messages, Iterable):
        raise InputError(f"The messages are a {type(messages).__name__}. {_SHAPE}")
    turns, _ = exchanges_of([_plain(message, number) for number, message in enumerate(messages, 1)], Counter())
    if (size := sum(len(turn.content) for turn in turns)) > MOST_CHARACTERS:
        raise InputError(f"This chat has {size:,} characters, and the limit is {MOST_CHARACTERS:,}. Give it in parts.")
    return Chat(_day(date), tuple(turns))


def _plain(message: object, number: int) -> dict[str, Any]:
    plain = message.model_dump() if isinstance(message, BaseModel) else message
    if not isinstance(plain, Mapping) or not ("role" in plain or str(plain.get("type")).startswith(_NOT_SPEECH)):
        raise InputError(
            f"Message {number} has no 'role'. {_SHAPE} LangChain's are turned into that by convert_to_openai_messages."
        )
    return dict(plain)


def _day(date: Date) -> datetime.date:
    if date is None:
        return datetime.date.today()
    if not (time := time_of(date)):
        raise InputError(f"{date!r:.60} is not a date. Give a datetime.date, or text such as '2025-03-09'.")
    return time.date()
