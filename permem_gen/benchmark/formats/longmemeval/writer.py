"""Writes a benchmark in LongMemEval's format."""

import datetime
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.longmemeval import TIME
from permem_gen.benchmark.formats.questions import evidence_turns, moments, questions, write_json_list
from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.core.display import notify
from permem_gen.core.errors import InputError
from permem_gen.core.ids import fingerprint


def write_longmemeval(benchmark: Benchmark, folder: Path) -> None:
    size = sum(len(questions(user)) * len(json.dumps(list(_history(user).values()))) for user in benchmark)
    if not size:
        raise InputError(f"{benchmark.name} has no probing questions, so there is nothing to ask. Try --format locomo.")
    said = f"LongMemEval repeats a user's history for each question, so the file will have about {size / 1e6:,.0f} MB"
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(f"{said}, and {free / 1e6:,.0f} MB are free. Make room, or use --format locomo.")
    notify(f"{said}.")
    write_json_list(folder / "longmemeval.json", (item for user in benchmark for item in _instances(user)))


def _history(user: User) -> dict[int, list[dict[str, Any]]]:
    return {session.session_id: [turn.model_dump() for turn in session.dialogue] for session in user.sessions}


def _instances(user: User) -> Iterator[dict[str, Any]]:
    plain_ids = {
        session.session_id: fingerprint(f"{user.id} session {session.session_id}") for session in user.sessions
    }
    times = moments(user)
    dates = [time.strftime(TIME) for time in times]
    history = _history(user)
    for session, fact in questions(user):
        # LongMemEval's code finds the evidence by "answer" in an id, and gives full recall where no id has it.
        ids = plain_ids | {session.session_id: f"answer_{plain_ids[session.session_id]}"}
        yield {
            "question_id": fingerprint(f"{user.id} fact {fact.id}"),
            "question_type": "knowledge-update" if fact.supersedes else "single-session-user",
            "question": fact.probing_question,
            "answer": fact.answer,
            "question_date": (times[-1] + datetime.timedelta(days=1)).strftime(TIME),
            "haystack_session_ids": list(ids.values()),
            "haystack_dates": dates,
            "haystack_sessions": list((history | {session.session_id: _marked(session, fact)}).values()),
            "answer_session_ids": [ids[session.session_id]],
        }


def _marked(session: Session, fact: Fact) -> list[dict[str, Any]]:
    evidence = evidence_turns(session, fact)
    return [turn.model_dump() | {"has_answer": index in evidence} for index, turn in enumerate(session.dialogue)]
