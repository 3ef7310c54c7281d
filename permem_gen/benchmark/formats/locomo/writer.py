"""Writes a benchmark in the format of LoCoMo (Maharana et al., 2024): one conversation for each user."""

import datetime
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.locomo.reader import ASSISTANT
from permem_gen.benchmark.formats.questions import evidence_turns, moments, questions, write_json_list
from permem_gen.benchmark.schema import Fact, Session, User

_USER = "User"
_SPEAKERS = {"user": _USER, "assistant": ASSISTANT}
_SINGLE_HOP = 4


def write_locomo(benchmark: Benchmark, folder: Path) -> None:
    write_json_list(folder / "locomo.json", map(_sample, benchmark))


def _sample(user: User) -> dict[str, Any]:
    # Harnesses count sessions up from 1, so an excluded one must leave no gap.
    numbers = {session.session_id: number for number, session in enumerate(user.sessions, 1)}
    conversation: dict[str, Any] = {"speaker_a": _USER, "speaker_b": ASSISTANT}
    observations, summaries, events = {}, {}, {}
    for number, session, time in zip(numbers.values(), user.sessions, moments(user), strict=True):
        conversation[f"session_{number}_date_time"] = f"{_clock(time)} on {_day(time)}"
        conversation[f"session_{number}"] = [
            {"speaker": _SPEAKERS[turn.role], "dia_id": _turn_id(number, index), "text": turn.content}
            for index, turn in enumerate(session.dialogue)
        ]
        facts = [[fact.fact, ", ".join(_evidence(number, session, fact))] for fact in session.gt_memory]
        observations[f"session_{number}_observation"] = {_USER: facts, ASSISTANT: []}
        summaries[f"session_{number}_summary"] = session.event_description
        titles = [session.event_title] if session.event_title else []
        events[f"events_session_{number}"] = {_USER: titles, ASSISTANT: [], "date": _day(time)}
    qa = [
        {
            "question": fact.probing_question,
            "answer": fact.answer,
            "evidence": _evidence(numbers[session.session_id], session, fact),
            "category": _SINGLE_HOP,
        }
        for session, fact in questions(user)
    ]
    annotations = {"observation": observations, "session_summary": summaries, "event_summary": events}
    return {"sample_id": user.id, "qa": qa, "conversation": conversation, **annotations}


def _evidence(number: int, session: Session, fact: Fact) -> list[str]:
    return [_turn_id(number, index) for index in evidence_turns(session, fact)]


def _turn_id(session_number: int, index: int) -> str:
    return f"D{session_number}:{index + 1}"


def _clock(time: datetime.datetime) -> str:
    return f"{time.hour % 12 or 12}:{time.minute:02} {'am' if time.hour < 12 else 'pm'}"


def _day(time: datetime.datetime) -> str:
    return f"{time.day} {time:%B}, {time.year}"
