"""Opens LoCoMo (Maharana et al., 2024). Each speaker is a user, to whom the other speaker is the assistant."""

import datetime
import re
from collections import Counter
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.json_file import JsonFile, items, table, text
from permem_gen.benchmark.formats.locomo.facts import Annotations, speakers_of, turn_ids
from permem_gen.benchmark.formats.times import time_of
from permem_gen.benchmark.formats.unlabelled import LoggedChat, benchmark_of, exchanges_of
from permem_gen.benchmark.schema import Turn
from permem_gen.core.errors import InputError
from permem_gen.core.ids import safe_id

ASSISTANT = "Assistant"
"""The second speaker in our own exports, who is nobody's user."""

_SESSION = re.compile(r"session_(\d{1,9})")
_DATE = re.compile(r"(\d{1,2}) +([A-Za-z]{3})[a-z]*,? +(\d{4})")


def open_locomo(file: JsonFile) -> Benchmark:
    speakers: dict[str, tuple[dict[str, Any], str]] = {}
    for number, sample in enumerate(map(table, file.items), 1):
        conversation = table(sample.get("conversation"))
        if not all(names := speakers_of(conversation)) or not _session_numbers(conversation):
            raise InputError(f"{file.path}: LoCoMo's conversation {number} needs speaker_a, speaker_b and a session.")
        for name in (name for name in names if name != ASSISTANT):
            user = safe_id(f"{text(sample.get('sample_id')) or number}-{name}".lower())
            if user in speakers:
                raise InputError(f"{file.path} has the speaker {user} twice. Give each conversation its own sample_id.")
            speakers[user] = sample, name
    return benchmark_of(file, "locomo", dict(sorted(speakers.items())), _chats)


def _session_numbers(conversation: dict[str, Any]) -> list[int]:
    return sorted(int(match[1]) for key, turns in conversation.items() if turns and (match := _SESSION.fullmatch(key)))


def _chats(source: tuple[dict[str, Any], str], odd: Counter[str]) -> tuple[str, list[LoggedChat]]:
    sample, speaker = source
    conversation, annotations = sample["conversation"], Annotations(sample, speaker, odd)
    chats = []
    for number in _session_numbers(conversation):
        dialogue, own_turns = _dialogue(conversation, number, speaker, odd)
        time = _time(conversation.get(f"session_{number}_date_time"))
        chats.append(LoggedChat(time, dialogue, "", *annotations.facts(number, own_turns), number))
    if speaker == speakers_of(conversation)[0]:  # what the two speakers share is counted once
        dated = (key.removesuffix("_date_time") for key in conversation if key.endswith("_date_time"))
        odd["dates without a session"] += sum(not conversation.get(key) for key in dated)
        annotations.count_shared(conversation)
    return speaker, chats


def _dialogue(
    conversation: dict[str, Any], number: int, speaker: str, odd: Counter[str]
) -> tuple[list[Turn], dict[str, int]]:
    """Whole exchanges with the speaker first, and the place in them of each of the speaker's turn ids."""
    messages = []
    for item in map(table, items(conversation.get(f"session_{number}"))):
        caption = text(item.get("blip_caption"))
        content = f"{text(item.get('text'))} {f'[shares {caption}]' if caption else ''}".strip()
        if content and text(item.get("speaker")) in speakers_of(conversation):
            messages.append(
                item | {"role": "user" if text(item["speaker"]) == speaker else "assistant", "content": content}
            )
        else:
            odd["turns left out as empty, unreadable or neither speaker's"] += 1
    turns, places = exchanges_of(messages, odd)
    return turns, {key: turn for index, turn in places.items() for key in turn_ids(messages[index].get("dia_id"))}


def _time(value: Any) -> datetime.datetime | None:
    """From the likes of `1:56 pm on 8 May, 2023`."""
    match = _DATE.search(text(value))
    return time_of(" ".join(match.groups()), "%d %b %Y") if match else None
