"""A benchmark as three tables. The schemas are explicit, so no shard's types depend on the values in it."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from permem_gen.benchmark.dataset import Table
from permem_gen.benchmark.schema import User
from permem_gen.core.errors import InputError

_TEXT, _NUMBER, _FLAG = pa.string(), pa.int64(), pa.bool_()
_OWNER = {"user": _TEXT, "split": _TEXT}
_DOMAIN_USE = {
    "domain": _TEXT,
    "use": _FLAG,
    "frequency": _TEXT,
    "memory_required": _FLAG,
    "reason": _TEXT,
    "objections": pa.list_(_TEXT),
}
_SHIFT = {
    "name": _TEXT,
    "description": _TEXT,
    "month": _NUMBER,
    "first_session": _NUMBER,
    "demoted_domain": _TEXT,
    "new_long_horizon_domain": _TEXT,
    "new_transient_domain": _TEXT,
}
_FACT = {
    "id": _TEXT,
    "type": _TEXT,
    "fact": _TEXT,
    "probing_question": _TEXT,
    "answer": _TEXT,
    "evidence_turn": _NUMBER,
    "supersedes": _TEXT,
}
_SESSION = {
    "session_id": _NUMBER,
    "month": _NUMBER,
    "date": pa.date32(),
    "domain": _TEXT,
    "memory_required": _FLAG,
    "project_id": _NUMBER,
    "project_title": _TEXT,
    "event_id": _NUMBER,
    "event_title": _TEXT,
    "event_description": _TEXT,
    "gt_memory": pa.list_(pa.struct(_FACT)),
    "ungrounded": pa.list_(_TEXT),
    "dialogue": pa.list_(pa.struct({"role": _TEXT, "content": _TEXT})),
    "anchor_life_event": _TEXT,
    "cross_domain_links": pa.list_(pa.struct({"domain": _TEXT, "project_id": _NUMBER, "event_id": _NUMBER})),
}
_PERSON = {"persona": _TEXT, "profile": pa.list_(pa.struct(_DOMAIN_USE)), "shift": pa.struct(_SHIFT)}
_PLACE = {"session_id": _NUMBER, "domain": _TEXT, "project_id": _NUMBER}

SCHEMAS: dict[Table, Any] = {
    "users": pa.schema(_OWNER | _PERSON),
    "sessions": pa.schema(_OWNER | _SESSION),
    "memories": pa.schema(_OWNER | _PLACE | _FACT | {"evidence": _TEXT}),
}


def as_arrow(user: User, split: str, table: Table) -> Any:
    owner = {"user": user.id, "split": split}
    try:
        return pa.Table.from_pylist([owner | row for row in _rows(user, table)], schema=SCHEMAS[table])
    except (OverflowError, pa.ArrowInvalid):
        raise InputError(f"User {user.id} has a number that does not fit in 64 bits. Mend the id or turn.") from None


def as_user(person: dict[str, Any], sessions: list[dict[str, Any]]) -> User:
    """The user whose rows in `users` and `sessions` these are."""
    own = [{column: row[column] for column in _SESSION} for row in sessions]
    return User.model_validate({"id": person["user"], "sessions": own} | {column: person[column] for column in _PERSON})


def _rows(user: User, table: Table) -> Iterator[dict[str, Any]]:
    if table == "users":
        yield user.model_dump(include=set(_PERSON))
    elif table == "sessions":
        yield from (session.model_dump() for session in user.sessions)
    else:
        for session in user.sessions:
            for fact in session.gt_memory:
                evidence = dict(enumerate(session.dialogue)).get(fact.evidence_turn)  # type: ignore[arg-type]
                place = session.model_dump(include=set(_PLACE))
                yield place | fact.model_dump() | {"evidence": evidence.content if evidence else None}
