"""Makes a benchmark of chats from elsewhere, which have no domains, projects or labels."""

import datetime
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.json_file import JsonFile, table, text
from permem_gen.benchmark.schema import Fact, Session, Turn, User
from permem_gen.core.errors import InputError
from permem_gen.core.ids import safe_id

T = TypeVar("T")

_NO_REPLY = "(no reply)"
_ROLES: dict[str, Literal["user", "assistant"]] = {"user": "user", "human": "user", "assistant": "assistant"}


@dataclass
class LoggedChat:
    time: datetime.datetime | None
    dialogue: list[Turn]
    title: str = ""
    facts: list[Fact] = field(default_factory=list)
    ungrounded: list[str] = field(default_factory=list)
    number: int | None = None
    """Its own in the source."""


def benchmark_of(
    file: JsonFile, kind: str, sources: Mapping[str, T], read: Callable[[T, Counter[str]], tuple[str, list[LoggedChat]]]
) -> Benchmark:
    """`read` gives a user's persona and chats, in order, from their entry in `sources`, and counts what is odd."""
    anomalies: dict[str, Counter[str]] = {}

    def user(user_id: str) -> User:
        odd = anomalies[user_id] = Counter()
        persona, chats = read(sources[user_id], odd)
        return User(id=user_id, persona=persona, profile=[], shift=None, sessions=_sessions(chats, odd))

    if not (speaking := [user_id for user_id in sources if user(user_id).sessions]):
        raise InputError(f"{file.path} has no chat in which a user says something. Check that it is the right file.")
    anomalies.clear()
    if silent := len(sources) - len(speaking):
        anomalies[""] = Counter({"users left out, since they say nothing": silent})
    return Benchmark(file.path.name, speaking, None, user, _anomalies=anomalies, _kind=kind)


def keyed(file: JsonFile, key: str) -> dict[str, dict[str, Any]]:
    """For a file with a user in each item, by their id."""
    users: dict[str, dict[str, Any]] = {}
    for number, item in enumerate(map(table, file.items), 1):
        if (user_id := safe_id(text(item.get(key)) or str(number))) in users:
            raise InputError(f"{file.path} has the {key} {user_id} twice. Remove one, or give each its own.")
        users[user_id] = item
    return users


def exchanges_of(messages: Iterable[Any], odd: Counter[str]) -> tuple[list[Turn], dict[int, int]]:
    """Whole exchanges with the user first, and the turn that each of the user's messages became part of."""
    roles: list[Literal["user", "assistant"]] = []
    parts: list[list[str]] = []
    places: dict[int, int] = {}
    for index, message in enumerate(map(table, messages)):
        role, content = _ROLES.get(text(message.get("role")).lower()), _words_in(message.get("content"))
        if not role or not content:
            odd["messages left out, since they have no text or are neither the user's nor the assistant's"] += 1
        elif not roles and role != "user":
            odd["openings by the other speaker left out"] += 1
        else:
            if roles[-1:] != [role]:
                roles.append(role)
                parts.append([])
            parts[-1].append(content)
            places |= {index: len(roles) - 1} if role == "user" else {}
    turns = [Turn(role=role, content="\n".join(own)) for role, own in zip(roles, parts, strict=True)]
    return [*turns, Turn(role="assistant", content=_NO_REPLY)] if len(turns) % 2 else turns, places


def by_time(chats: Sequence[T], time_of: Callable[[T], datetime.datetime | None]) -> list[T]:
    """One without a time stays after the one before it in the file."""
    times = [datetime.datetime.min]
    for chat in chats:
        times.append(time_of(chat) or times[-1])
    return [chats[index] for index in sorted(range(len(chats)), key=lambda index: times[index + 1])]


def _words_in(content: Any) -> str:
    parts = content if isinstance(content, list) else [content]
    texts = (part if isinstance(part, str) else table(part).get("text") for part in parts)
    return "\n".join(filter(None, map(text, texts)))


def _sessions(chats: list[LoggedChat], odd: Counter[str]) -> list[Session]:
    sessions: list[Session] = []
    start, month = None, 1
    for chat in chats:
        if not chat.dialogue:
            odd["sessions left out, since the speaker says nothing"] += 1
            continue
        if date := chat.time and chat.time.date():
            start = start or date
            month = max(month, 12 * (date.year - start.year) + date.month - start.month + 1)
        odd["sessions without a readable date"] += date is None
        sessions.append(
            Session(
                session_id=len(sessions) + 1,
                month=month,
                date=date,
                domain="",
                memory_required=None,
                project_id=None,
                project_title="",
                event_id=chat.number or len(sessions) + 1,
                event_title=chat.title,
                event_description="",
                gt_memory=chat.facts,
                ungrounded=chat.ungrounded,
                dialogue=chat.dialogue,
            )
        )
    return sessions
