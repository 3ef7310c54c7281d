"""Writes a benchmark in the format of LongMemEval (Wu et al., 2025): each question with its whole history."""

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.questions import evidence_turns, moments, questions, write_json_list
from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.core.errors import InputError
from permem_gen.core.ids import fingerprint

_TIME = "%Y/%m/%d (%a) %H:%M"


def write_longmemeval(benchmark: Benchmark, folder: Path) -> None:
    if not write_json_list(folder / "longmemeval.json", (item for user in benchmark for item in _instances(user))):
        raise InputError(f"{benchmark.name} has no probing questions, so there is nothing to ask. Try --format locomo.")


def _instances(user: User) -> Iterator[dict[str, Any]]:
    # LongMemEval's own evidence sessions have "answer" in their ids, which a system under test could see.
    ids = {session.session_id: fingerprint(f"{user.id} session {session.session_id}") for session in user.sessions}
    times = moments(user)
    dates = [time.strftime(_TIME) for time in times]
    history = {session.session_id: [turn.model_dump() for turn in session.dialogue] for session in user.sessions}
    for session, fact in questions(user):
        yield {
            "question_id": fingerprint(f"{user.id} fact {fact.id}"),
            "question_type": "knowledge-update" if fact.supersedes else "single-session-user",
            "question": fact.probing_question,
            "answer": fact.answer,
            "question_date": (times[-1] + datetime.timedelta(days=1)).strftime(_TIME),
            "haystack_session_ids": list(ids.values()),
            "haystack_dates": dates,
            "haystack_sessions": list((history | {session.session_id: _marked(session, fact)}).values()),
            "answer_session_ids": [ids[session.session_id]],
        }


def _marked(session: Session, fact: Fact) -> list[dict[str, Any]]:
    evidence = evidence_turns(session, fact)
    return [turn.model_dump() | {"has_answer": index in evidence} for index, turn in enumerate(session.dialogue)]
