"""A benchmark as three tables. The schemas are explicit, so no shard's types depend on the values in it."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from permem_gen.benchmark.dataset import Table
from permem_gen.benchmark.formats.release.manifest import RELEASE_FORMAT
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
_PLACE = {"session_id": _NUMBER, "domain": _TEXT, "project_id": _NUMBER}
_REQUEST = {"fact_id": _TEXT, "evidence_turn": _NUMBER}


def schemas(release_format: int) -> dict[Table, Any]:
    """Format 2 added asides, requests to forget and later shifts."""
    fact = _FACT | {"aside": _FLAG} if release_format > 1 else _FACT
    person = {"persona": _TEXT, "profile": pa.list_(pa.struct(_DOMAIN_USE)), "shift": pa.struct(_SHIFT)}
    session = {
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
        "gt_memory": pa.list_(pa.struct(fact)),
        "ungrounded": pa.list_(_TEXT),
        "dialogue": pa.list_(pa.struct({"role": _TEXT, "content": _TEXT})),
        "anchor_life_event": _TEXT,
        "cross_domain_links": pa.list_(pa.struct({"domain": _TEXT, "project_id": _NUMBER, "event_id": _NUMBER})),
    }
    memory = _PLACE | fact | {"evidence": _TEXT}
    if release_format > 1:
        person["later_shifts"] = pa.list_(pa.struct(_SHIFT))
        session["forgets"] = pa.list_(pa.struct(_REQUEST))
        memory["forgotten_in"] = _NUMBER
    return {
        "users": pa.schema(_OWNER | person),
        "sessions": pa.schema(_OWNER | session),
        "memories": pa.schema(_OWNER | memory),
    }


SCHEMAS = schemas(RELEASE_FORMAT)


def as_arrow(user: User, split: str, table: Table) -> Any:
    owner = {"user": user.id, "split": split}
    try:
        return pa.Table.from_pylist([owner | row for row in _rows(user, table)], schema=SCHEMAS[table])
    except (OverflowError, pa.ArrowInvalid):
        raise InputError(f"User {user.id} has a number that does not fit in 64 bits. Mend the id or turn.") from None


def as_user(person: dict[str, Any], sessions: list[dict[str, Any]]) -> User:
    """The user whose rows in `users` and `sessions` these are."""
    *own, fields = ({column: row[column] for column in row.keys() - _OWNER.keys()} for row in [*sessions, person])
    return User.model_validate(fields | {"id": person["user"], "sessions": own})


def _rows(user: User, table: Table) -> Iterator[dict[str, Any]]:
    if table == "users":
        yield user.model_dump(exclude={"id", "sessions"})
    elif table == "sessions":
        yield from (session.model_dump() for session in user.sessions)
    else:
        forgotten = {request.fact_id: s.session_id for s in user.sessions for request in s.forgets}
        for session in user.sessions:
            for fact in session.gt_memory:
                evidence = dict(enumerate(session.dialogue)).get(fact.evidence_turn)  # type: ignore[arg-type]
                place = session.model_dump(include=set(_PLACE))
                yield (
                    place
                    | fact.model_dump()
                    | {"evidence": evidence.content if evidence else None, "forgotten_in": forgotten.get(fact.id)}
                )
