"""Opens a benchmark in the layout of PerMem-Bench's own release."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.paper.files import SessionFiles
from permem_gen.benchmark.formats.paper.sessions import read_sessions
from permem_gen.benchmark.schema import Session, Shift, User
from permem_gen.core.decoding import decode
from permem_gen.core.errors import InputError
from permem_gen.core.tables import Row, parse_rows, read_rows
from permem_gen.core.tables.delimited import from_text_cell

_CUTOFF_COLUMNS = ("uuid", "last_static_session")


def open_paper_layout(path: Path, cutoffs: Path | None, *, language: str | None = None) -> Benchmark:
    files = SessionFiles(path)
    files.refuse_large_users()
    rows = read_rows(cutoffs, known_columns=_CUTOFF_COLUMNS) if cutoffs else _beside(files, "static_cutoffs.csv")
    last_static = _pairs(rows, "last_static_session")
    if cutoffs and (unlisted := [user for user in files.by_user if user not in dict(last_static)]):
        raise InputError(f"{cutoffs} has no row for {len(unlisted)} user(s), such as {unlisted[0]}. Add them.")
    if len(dict(last_static)) < len(set(last_static)):
        raise InputError(f"{cutoffs or path} gives one user two different cut-offs. Keep one.")
    personas = {str(row.values.get("uuid")): row.values.get("persona") for row in _beside(files, "personas.jsonl")}
    excluded: dict[str, list[int]] = {}
    for user, session_id in _pairs(_beside(files, "excluded.csv"), "session_id"):
        excluded.setdefault(user, []).append(session_id)
    anomalies: dict[str, Counter[str]] = {}

    def read(user: str) -> User:
        anomalies[user] = Counter()
        sessions = read_sessions(files, user, anomalies[user])
        shift = _shift(sessions, dict(last_static).get(user))
        return User(id=user, persona=str(personas.get(user) or ""), profile=[], shift=shift, sessions=sessions)

    name = path.resolve().name
    return Benchmark(
        name, list(files.by_user), language, read, failed_sessions=excluded, _anomalies=anomalies, _kind="paper_layout"
    )


def _beside(files: SessionFiles, name: str) -> Iterable[Row]:
    data = files.beside(name)
    return parse_rows(decode(data, name), name, known_columns=_CUTOFF_COLUMNS) if data else []


def _pairs(rows: Iterable[Row], column: str) -> list[tuple[str, int]]:
    pairs = []
    for row in rows:
        values = row.by_key()
        user, number = values.get("uuid") or values.get("user"), str(values.get(column)).strip()
        digits, _, decimals = number.replace(",", ".").partition(".")
        if not user or not digits.isdecimal() or decimals not in ("", "0", "00"):
            raise InputError(f"{row.where} needs a 'uuid' and a whole number under '{column}'. Mend the row or header.")
        pairs.append((from_text_cell(str(user).strip()), int(digits)))
    return pairs


def _shift(sessions: list[Session], last_static: int | None) -> Shift | None:
    """The layout records no shift, so what changed is read off the labels on both sides of the cut-off."""
    after = [session for session in sessions if last_static is not None and session.session_id > last_static]
    if not after:
        return None
    before = {(s.domain, s.memory_required) for s in sessions if s.session_id < after[0].session_id}
    new = [(s.domain, s.memory_required) for s in after if (s.domain, s.memory_required) not in before]
    demoted = next((domain for domain, label in new if label is False and (domain, True) in before), "")
    return Shift(
        name="",
        description="",
        month=after[0].month,
        first_session=after[0].session_id,
        demoted_domain=demoted,
        new_long_horizon_domain=next((domain for domain, label in new if label), ""),
        new_transient_domain=next((domain for domain, label in new if label is False and domain != demoted), None),
    )
