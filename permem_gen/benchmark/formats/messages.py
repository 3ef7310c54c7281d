"""Opens chats that are saved as OpenAI-style messages, one chat to a line or item."""

from collections import Counter, defaultdict
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.json_file import JsonFile, items, table, text
from permem_gen.benchmark.formats.times import time_of
from permem_gen.benchmark.formats.unlabelled import LoggedChat, benchmark_of, by_time, exchanges_of
from permem_gen.core.errors import InputError
from permem_gen.core.ids import safe_id

_USER_KEYS = ("user", "user_id")
_TIME_KEYS = ("date", "timestamp", "created_at", "created", "create_time")


def open_messages(file: JsonFile) -> Benchmark:
    by_user: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for number, item in enumerate(_by_speaker(file.items) if "role" in table(file.items[0]) else file.items, 1):
        chat = {"messages": item} if isinstance(item, list) else table(item)
        if not isinstance(chat.get("messages"), list):
            raise InputError(f"{file.path}: chat {number} has no list 'messages'. Mend or remove it.")
        by_user[safe_id(text(_first(chat, _USER_KEYS)) or "user")].append(chat)
    return benchmark_of(file, "messages", by_user, _chats)


def _by_speaker(messages: list[Any]) -> list[list[Any]]:
    """Bare messages are one chat for each user. One that names nobody belongs with the one before it."""
    chats: dict[str, list[Any]] = defaultdict(list)
    user = text(_first({"messages": messages}, _USER_KEYS))
    for message in messages:
        user = text(_first({"messages": [message]}, _USER_KEYS)) or user
        chats[user].append(message)
    return list(chats.values())


def _chats(logged: list[dict[str, Any]], odd: Counter[str]) -> tuple[str, list[LoggedChat]]:
    chats = [LoggedChat(time_of(_first(chat, _TIME_KEYS)), exchanges_of(chat["messages"], odd)[0]) for chat in logged]
    return "", by_time(chats, lambda chat: chat.time)


def _first(chat: dict[str, Any], keys: tuple[str, ...]) -> Any:
    """It may stand on the chat, in its metadata or on its messages."""
    places = [chat, table(chat.get("metadata")), *map(table, items(chat["messages"]))]
    return next((place[key] for place in places for key in keys if place.get(key) is not None), None)
