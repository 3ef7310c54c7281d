"""Opens LoCoMo (Maharana et al., 2024). Each speaker is a user, to whom the other speaker is the assistant."""

import datetime
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.locomo.facts import Annotations, items, speakers_of, table, text, turn_ids
from permem_gen.benchmark.schema import Session, Turn, User
from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError
from permem_gen.core.ids import safe_id

ASSISTANT = "Assistant"
"""The second speaker in our own exports, who is nobody's user."""

_NO_REPLY = "(no reply)"
_SESSION = re.compile(r"session_(\d{1,9})")
_DATE = re.compile(r"(\d{1,2}) +([A-Za-z]{3})[a-z]*,? +(\d{4})")


def open_locomo(path: Path) -> Benchmark:
    speakers: dict[str, tuple[dict[str, Any], str]] = {}
    for number, sample in enumerate(_samples(path), 1):
        names = speakers_of(sample["conversation"])
        if not all(names) or not _session_numbers(sample["conversation"]):
            raise InputError(f"{path}: conversation {number} needs speaker_a, speaker_b and a session. Mend it.")
        for name in (name for name in names if name != ASSISTANT):
            user = safe_id(f"{text(sample.get('sample_id')) or number}-{name}".lower())
            if user in speakers:
                raise InputError(f"{path} has the speaker {user} twice. Give each conversation its own sample_id.")
            speakers[user] = sample, name
    anomalies: dict[str, Counter[str]] = {}

    def read(user: str) -> User:
        anomalies[user] = Counter()
        sample, name = speakers[user]
        return User(id=user, persona=name, profile=[], shift=None, sessions=_sessions(sample, name, anomalies[user]))

    return Benchmark(path.name, sorted(speakers), None, read, _anomalies=anomalies, _kind="locomo")


def _samples(path: Path) -> list[dict[str, Any]]:
    try:
        samples = items(json.loads(read_text(path), strict=False))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend it, or fetch it again.") from None
    if not samples or not all(table(table(sample).get("conversation")) for sample in samples):
        raise InputError(
            f"{path} is not in LoCoMo's format, a list of objects that each have a 'conversation'. "
            "For any other benchmark, give its folder."
        )
    return samples


def _session_numbers(conversation: dict[str, Any]) -> list[int]:
    return sorted(int(match[1]) for key, turns in conversation.items() if turns and (match := _SESSION.fullmatch(key)))


def _sessions(sample: dict[str, Any], speaker: str, odd: Counter[str]) -> list[Session]:
    conversation, annotations = sample["conversation"], Annotations(sample, speaker, odd)
    sessions: list[Session] = []
    start, month = None, 1
    for number in _session_numbers(conversation):
        dialogue, own_turns = _dialogue(conversation, number, speaker, odd)
        facts, ungrounded = annotations.facts(number, own_turns)
        if not dialogue:
            odd["sessions left out, since the speaker says nothing"] += 1
            continue
        if date := _date(conversation.get(f"session_{number}_date_time")):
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
                event_id=number,
                event_title="",
                event_description="",
                gt_memory=facts,
                ungrounded=ungrounded,
                dialogue=dialogue,
            )
        )
    if speaker == speakers_of(conversation)[0]:  # what the two speakers share is counted once
        dated = (key.removesuffix("_date_time") for key in conversation if key.endswith("_date_time"))
        odd["dates without a session"] += sum(not conversation.get(key) for key in dated)
        annotations.count_shared(conversation)
    return sessions


def _dialogue(
    conversation: dict[str, Any], number: int, speaker: str, odd: Counter[str]
) -> tuple[list[Turn], dict[str, int]]:
    """Whole exchanges with the speaker first, and the place in them of each of the speaker's turn ids."""
    turns: list[Turn] = []
    own_turns: dict[str, int] = {}
    for item in map(table, items(conversation.get(f"session_{number}"))):
        caption = text(item.get("blip_caption"))
        content = f"{text(item.get('text'))} {f'[shares {caption}]' if caption else ''}".strip()
        is_own = text(item.get("speaker")) == speaker
        if not content or text(item.get("speaker")) not in speakers_of(conversation):
            odd["turns left out as empty, unreadable or neither speaker's"] += 1
            continue
        if not turns and not is_own:
            odd["openings by the other speaker left out"] += 1
            continue
        if turns and (turns[-1].role == "user") == is_own:
            content = f"{turns.pop().content}\n{content}"
        turns.append(Turn(role="user" if is_own else "assistant", content=content))
        if is_own:
            own_turns |= dict.fromkeys(turn_ids(item.get("dia_id")), len(turns) - 1)
    if len(turns) % 2:
        turns.append(Turn(role="assistant", content=_NO_REPLY))
    return turns, own_turns


def _date(value: Any) -> datetime.date | None:
    """From the likes of `1:56 pm on 8 May, 2023`."""
    match = _DATE.search(text(value))
    try:
        return datetime.datetime.strptime(" ".join(match.groups()), "%d %b %Y").date() if match else None
    except ValueError:
        return None
