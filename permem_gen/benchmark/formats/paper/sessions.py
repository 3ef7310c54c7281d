"""Reads the paper's session files leniently: its scripts allow broken timelines. What is odd is counted."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter, ValidationError

from permem_gen.benchmark.formats.paper.files import SessionFiles
from permem_gen.benchmark.formats.times import time_of
from permem_gen.benchmark.schema import EventRef, Fact, ForgetRequest, Session, Turn
from permem_gen.core.errors import InputError

_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "agent": "assistant", "ai": "assistant"}
_BOOLEAN = TypeAdapter(bool)
_INTEGER = TypeAdapter(int)
_REQUESTS = TypeAdapter(list[ForgetRequest])
_LAST_MONTH = 12_000


def read_sessions(files: SessionFiles, user: str, odd: Counter[str]) -> list[Session]:
    sessions: list[Session] = []
    ids: set[str] = set()
    for number, name in sorted(files.by_user[user].items()):
        raw = files.document(name)
        if not isinstance(raw.get("dialogue"), list):
            raise InputError(f"{files.where(name)} has no 'dialogue' list, so it is not a benchmark's session.")
        sessions.append(_session(raw, number, sessions[-1].month if sessions else 1, ids, odd))
    _count_disorder(sessions, odd)
    return _without_dangling_links(sessions, odd)


def _session(raw: dict[str, Any], number: int, last_month: int, ids: set[str], odd: Counter[str]) -> Session:
    month, label = _as(_INTEGER, raw.get("month")), _as(_BOOLEAN, raw.get("memory_required"))
    if month is None or not 0 <= month <= _LAST_MONTH:
        odd["sessions without a month"] += 1
        month = last_month
    odd["sessions without a label"] += label is None
    odd["sessions whose id is not their file's number"] += _as(_INTEGER, raw.get("session_id", number)) != number
    turns = {index: turn for index, item in enumerate(raw["dialogue"]) if (turn := _turn(item))}
    odd["turns left out as empty or unreadable"] += len(raw["dialogue"]) - len(turns)
    odd["sessions without a dialogue"] += not turns
    user_turns = {old: new for new, (old, turn) in enumerate(turns.items()) if turn.role == "user"}
    facts, ungrounded = [], []
    for item in _items(raw.get("gt_memory")):
        if not (fact := _fact(item, ids, odd)):
            continue
        if fact.evidence_turn is None or fact.evidence_turn in user_turns:
            facts.append(fact.model_copy(update={"evidence_turn": user_turns.get(fact.evidence_turn)}))  # type: ignore[arg-type]
        else:
            odd["facts not scored, since their evidence is no user turn"] += 1
            ungrounded.append(fact.id)
    odd["transient sessions with reference memories"] += label is False and not all(fact.aside for fact in facts)
    anchor = raw.get("anchor_life_event")
    return Session(
        session_id=number,
        month=month,
        date=(time := time_of(raw.get("date"))) and time.date(),
        domain=_text(raw.get("domain")),
        memory_required=label,
        project_id=_as(_INTEGER, raw.get("project_id")),
        project_title=_text(raw.get("project_title")),
        event_id=_as(_INTEGER, raw.get("event_id")) or 0,
        event_title=_text(raw.get("event_title")),
        event_description=_text(raw.get("event_description")),
        gt_memory=facts,
        ungrounded=ungrounded,
        dialogue=list(turns.values()),
        anchor_life_event=_text(anchor.get("name") if isinstance(anchor, dict) else anchor) or None,
        cross_domain_links=_links(raw.get("cross_domain_links"), odd),
        forgets=_as(_REQUESTS, raw.get("forgets")) or [],
    )


def _turn(item: Any) -> Turn | None:
    if not isinstance(item, dict) or not isinstance(item.get("content"), str) or not item["content"].strip():
        return None
    role = _ROLES.get(str(item.get("role")).strip().lower())
    return Turn.model_validate({"role": role, "content": item["content"]}) if role else None


def _fact(item: Any, ids: set[str], odd: Counter[str]) -> Fact | None:
    if not isinstance(item, dict) or not _text(item.get("fact")):
        odd["facts left out as empty or unreadable"] += 1
        return None
    kind = _text(item.get("type")).lower().replace(" ", "_").replace("-", "_")
    odd["facts of an unknown type, taken as user_profile"] += kind not in ("user_profile", "ongoing_state")
    odd["facts with no evidence turn, all scored"] += item.get("evidence_turn") is None
    name = _text(item.get("id")) or f"f{len(ids) + 1}"
    while name in ids:
        name += "'"
    ids.add(name)
    return Fact(
        id=name,
        type="ongoing_state" if kind == "ongoing_state" else "user_profile",
        fact=_text(item["fact"]),
        probing_question=_text(item.get("probing_question")),
        answer=_text(item.get("answer")),
        evidence_turn=_as(_INTEGER, item.get("evidence_turn")),
        supersedes=_text(item.get("supersedes")) or None,
        aside=item.get("aside") is True,
    )


def _links(raw: Any, odd: Counter[str]) -> list[EventRef]:
    links = []
    for item in _items(raw):
        with suppress(ValidationError, AttributeError):
            links.append(EventRef.model_validate({key: item.get(key) for key in EventRef.model_fields}))
    odd["links left out as unreadable"] += len(_items(raw)) - len(links)
    return links


def _count_disorder(sessions: list[Session], odd: Counter[str]) -> None:
    odd["gaps in session ids"] += sum(b.session_id > a.session_id + 1 for a, b in pairwise(sessions))
    odd["sessions that go back a month or more"] += sum(b.month < a.month for a, b in pairwise(sessions))
    last: dict[str, tuple[int, int]] = {}
    for session in sessions:
        odd["long-horizon sessions without a project"] += bool(session.memory_required) and session.project_id is None
        if session.project_id is not None:
            step = (session.project_id, session.event_id)
            odd["project events repeated or out of order"] += session.domain in last and step <= last[session.domain]
            last[session.domain] = step


def _without_dangling_links(sessions: list[Session], odd: Counter[str]) -> list[Session]:
    earlier: set[str | None] = {None}
    linked = []
    for session in sessions:
        odd["facts that supersede no earlier fact"] += sum(f.supersedes not in earlier for f in session.gt_memory)
        facts = [f if f.supersedes in earlier else f.model_copy(update={"supersedes": None}) for f in session.gt_memory]
        linked.append(session.model_copy(update={"gt_memory": facts}))
        earlier.update(fact.id for fact in facts)
    return linked


def _as(kind: TypeAdapter[Any], value: Any) -> Any:
    try:
        return kind.validate_python(value.strip() if isinstance(value, str) else value)
    except ValidationError:
        return None


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
