"""Opens HaluMem (MemTensor, 2025). Its memory points are the reference memories, less its decoys."""

import re
from collections import Counter
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.json_file import JsonFile, items, table, text
from permem_gen.benchmark.formats.times import time_of
from permem_gen.benchmark.formats.unlabelled import LoggedChat, benchmark_of, by_time, exchanges_of, keyed
from permem_gen.benchmark.schema import Fact
from permem_gen.core.words import words

_TAGS = re.compile(r"^(?:\[[^]]*\])+")
_TIME = "%b %d, %Y, %H:%M:%S"


def open_halumem(file: JsonFile) -> Benchmark:
    return benchmark_of(file, "halumem", keyed(file, "uuid"), _chats)


def _chats(user: dict[str, Any], odd: Counter[str]) -> tuple[str, list[LoggedChat]]:
    timed = [(time_of(table(raw).get("start_time"), _TIME), table(raw)) for raw in items(user.get("sessions"))]
    points = _Points([question for _, raw in timed for question in items(raw.get("questions"))], odd)
    chats = []
    for time, session in by_time(timed, lambda pair: pair[0]):
        dialogue, _ = exchanges_of(items(session.get("dialogue")), odd)
        facts = [points.fact(table(point)) for point in items(session.get("memory_points")) if dialogue]
        chats.append(LoggedChat(time, dialogue, facts=[fact for fact in facts if fact]))
    return text(user.get("persona_info")), chats


class _Points:
    """One user's, in order. Updates and questions name the point that they mean by its wording."""

    def __init__(self, questions: list[Any], odd: Counter[str]) -> None:
        self._odd = odd
        self._ids: dict[tuple[str, ...], str] = {}
        self._superseded: set[str | None] = {None}
        self._questions = {
            _wording(table(evidence[0]).get("memory_content")): question
            for question in map(table, reversed(questions))
            if len(evidence := items(question.get("evidence"))) == 1
        }

    def fact(self, point: dict[str, Any]) -> Fact | None:
        wording = _wording(point.get("memory_content"))
        if text(point.get("memory_source")) == "interference":
            self._odd["memory points left out as decoys"] += 1
            return None
        if not wording or wording in self._ids:
            self._odd["memory points left out as empty or repeated"] += 1
            return None
        is_update = text(point.get("is_update")).lower() in ("true", "1")
        originals = [self._named(_wording(old)) for old in items(point.get("original_memories")) if is_update]
        replaced = next((old for old in originals if old not in self._superseded), None)
        self._odd["updates whose earlier point was not found"] += is_update and not replaced
        self._odd["facts with no evidence turn, all scored"] += 1
        self._superseded.add(replaced)
        self._ids[wording], question = f"f{len(self._ids) + 1}", self._questions.get(wording, {})
        return Fact(
            id=self._ids[wording],
            type="user_profile",
            fact=text(point["memory_content"]),
            probing_question=text(question.get("question")),
            answer=text(question.get("answer")),
            supersedes=replaced,
        )

    def _named(self, wording: tuple[str, ...]) -> str | None:
        """An update may leave out the user's name, with which the point begins."""
        return next((name for own, name in self._ids.items() if wording and own[-len(wording) :] == wording), None)


def _wording(value: Any) -> tuple[str, ...]:
    return tuple(words(_TAGS.sub("", text(value))))
