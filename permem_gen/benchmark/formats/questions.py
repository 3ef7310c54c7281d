"""What the question-answering formats share: their questions, their times and their one large JSON list."""

import datetime
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.core.files import replacing

_FIRST_YEAR = 2023
_MORNING = datetime.time(9)
_PAUSE = datetime.timedelta(hours=1)


def questions(user: User) -> list[tuple[Session, Fact]]:
    """They are asked after the whole history, so a fact that was superseded or forgotten is not asked about."""
    ended = {fact.supersedes for fact in user.facts} | {r.fact_id for s in user.sessions for r in s.forgets}
    return [
        (session, fact)
        for session in user.sessions
        for fact in session.gt_memory
        if fact.probing_question and fact.answer and fact.id not in ended
    ]


def evidence_turns(session: Session, fact: Fact) -> list[int]:
    """Where the source records no evidence turn, any of the user's may be it."""
    return [at for at, turn in enumerate(session.dialogue) if turn.role == "user" and fact.evidence_turn in (at, None)]


def moments(user: User) -> list[datetime.datetime]:
    """A strictly rising time for each session. Only the order and the recorded date or month are real."""
    found: list[datetime.datetime] = []
    for session in user.sessions:
        years, month = divmod(session.month - 1, 12)
        start = datetime.datetime.combine(session.date or datetime.date(_FIRST_YEAR + years, month + 1, 1), _MORNING)
        found.append(max(start, found[-1] + _PAUSE) if found else start)
    return found


def write_json_list(path: Path, items: Iterable[dict[str, Any]]) -> int:
    """An item at a time, and in ASCII, since harnesses open it in the locale's encoding. Returns how many."""
    count = 0
    with replacing(path) as file:
        file.write("[")
        for count, item in enumerate(items, 1):
            file.write(("\n" if count == 1 else ",\n") + json.dumps(item))
        file.write("\n]\n")
    return count
