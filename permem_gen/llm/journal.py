"""The SQLite file behind resume: each good reply, and a ledger of each request that was sent."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from permem_gen.core.errors import InputError, PermemError
from permem_gen.llm.backend import Tokens
from permem_gen.llm.usage import Usage

# The format version is the number of migrations applied. Append to this list; never edit it.
_MIGRATIONS = {
    "replies, ledger and batches": """
        CREATE TABLE replies (
            key TEXT PRIMARY KEY, user TEXT NOT NULL, stage TEXT NOT NULL, step TEXT NOT NULL,
            model TEXT NOT NULL, text TEXT NOT NULL
        );
        CREATE TABLE ledger (
            id INTEGER PRIMARY KEY, stage TEXT NOT NULL, model TEXT NOT NULL, reserved REAL, cost REAL,
            outcome TEXT NOT NULL DEFAULT 'unanswered', input_tokens INTEGER NOT NULL DEFAULT 0,
            output_tokens INTEGER NOT NULL DEFAULT 0, cached_tokens INTEGER NOT NULL DEFAULT 0, seconds REAL
        );
        CREATE INDEX replies_by_user ON replies (user);
        CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, model TEXT NOT NULL, file TEXT, remote TEXT);
        CREATE TABLE lines (
            entry INTEGER PRIMARY KEY, key TEXT NOT NULL, attempt INTEGER NOT NULL, batch INTEGER, result TEXT,
            UNIQUE (key, attempt)
        );
    """,
    "savings and adaptations": """
        ALTER TABLE ledger ADD COLUMN saving REAL NOT NULL DEFAULT 0;
        CREATE TABLE adaptations (model TEXT NOT NULL, endpoint TEXT NOT NULL, name TEXT NOT NULL);
    """,
    "the call that each try belongs to": "ALTER TABLE ledger ADD COLUMN call TEXT;",
}
_KEEP = "INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?, ?)"


@dataclass(frozen=True)
class Place:
    """Where in a job a call is made."""

    user: str
    stage: str
    step: str


class BatchLine(NamedTuple):
    key: str
    batch: int | None
    result: str | None


class StoredBatch(NamedTuple):
    file: str
    remote: str | None
    """The provider's id for it. An empty one marks a submission whose answer never came."""
    entries: list[int]


class CallTotal(NamedTuple):
    """All the tries at one call."""

    tries: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float


def call_id(key: str) -> str:
    return key[:16]


class Journal:
    def __init__(self, path: Path | None, earlier: Sequence[Path] = ()) -> None:
        """With no path, nothing is stored. Replies found in the `earlier` journals are copied, and cost nothing."""
        self._path = path or Path(":memory:")
        self._earlier = [(old, db) for old in earlier if (db := _read_only(old))]
        with _explained(self._path):
            self._db = sqlite3.connect(self._path, isolation_level=None)
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute("PRAGMA wal_autocheckpoint = 5000")  # each checkpoint waits for the disk
            applied = _version(self._db, self._path)
            for version, script in enumerate(list(_MIGRATIONS.values())[applied:], applied + 1):
                self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")

    def close(self) -> None:
        for db in (self._db, *(db for _, db in self._earlier)):
            db.close()

    def reply(self, key: str) -> str | None:
        if rows := self._run("SELECT text FROM replies WHERE key = ?", key):
            return str(rows[0][0])
        for row in self._in_earlier("key", key):
            self._run(_KEEP, *row)
            return str(row[-1])
        return None

    def replies_of(self, user: str) -> dict[str, str]:
        own = self._run("SELECT key, text FROM replies WHERE user = ?", user)
        return {row[0]: row[-1] for row in [*self._in_earlier("user", user), *own]}

    def users(self) -> int:
        """How many users the earlier journals have replies for."""
        return max(
            (db.execute("SELECT COUNT(DISTINCT user) FROM replies").fetchone()[0] for _, db in self._earlier), default=0
        )

    def keep(self, key: str, place: Place, model: str, text: str) -> None:
        self._run(_KEEP, key, place.user, place.stage, place.step, model, text)

    def reserve(self, key: str, stage: str, model: str, most: float | None) -> int:
        """Enter a request before it is sent. Until it is settled, it counts as having cost `most`."""
        statement = "INSERT INTO ledger (call, stage, model, reserved) VALUES (?, ?, ?, ?) RETURNING id"
        return int(self._run(statement, call_id(key), stage, model, most)[0][0])

    def settle(
        self, entry: int, outcome: str, cost: float | None, saving: float, seconds: float, tokens: Tokens
    ) -> None:
        self._run(
            "UPDATE ledger SET outcome = ?, cost = ?, saving = ?, seconds = ?,"
            " input_tokens = ?, output_tokens = ?, cached_tokens = ? WHERE id = ?",
            *(outcome, cost, saving, seconds, tokens.input, tokens.output, tokens.cached, entry),
        )

    def adapt(self, model: str, endpoint: str, adaptation: str) -> None:
        self._run("INSERT INTO adaptations VALUES (?, ?, ?)", model, endpoint, adaptation)

    def adaptations(self) -> dict[tuple[str, str], frozenset[str]]:
        """By model and endpoint."""
        rows = self._run("SELECT model, endpoint, GROUP_CONCAT(name) FROM adaptations GROUP BY model, endpoint")
        return {(model, endpoint): frozenset(names.split(",")) for model, endpoint, names in rows}

    def enter_in_wave(self, key: str, attempt: int, stage: str, model: str, most: float | None) -> int:
        with self.transaction():
            entry = self.reserve(key, stage, model, most)
            self._run("INSERT INTO lines VALUES (?, ?, ?, NULL, NULL)", entry, key, attempt)
        return entry

    def entered(self, key: str, attempt: int) -> tuple[int, float] | None:
        """The ledger entry of a try that is part of a wave, and what it counts as having cost."""
        rows = self._run(
            "SELECT id, CASE WHEN outcome = 'unanswered' THEN reserved ELSE cost END"
            " FROM lines JOIN ledger ON id = entry WHERE key = ? AND attempt = ?",
            *(key, attempt),
        )
        return (rows[0][0], rows[0][1] or 0) if rows else None

    def line(self, entry: int) -> BatchLine:
        return BatchLine(*self._run("SELECT key, batch, result FROM lines WHERE entry = ?", entry)[0])

    def has_batch_out(self) -> bool:
        return bool(self._run("SELECT 1 FROM lines WHERE batch NOT NULL AND result IS NULL LIMIT 1"))

    def new_batch(self, model: str) -> int:
        return int(self._run("INSERT INTO batches (model) VALUES (?) RETURNING id", model)[0][0])

    def fill_batch(self, batch: int, file: str, entries: list[int]) -> None:
        with self.transaction():
            self._run("UPDATE batches SET file = ? WHERE id = ?", file, batch)
            for entry in entries:
                self._run("UPDATE lines SET batch = ? WHERE entry = ?", batch, entry)

    def batch(self, batch: int) -> StoredBatch:
        entries = [row[0] for row in self._run("SELECT entry FROM lines WHERE batch = ?", batch)]
        file, remote = self._run("SELECT file, remote FROM batches WHERE id = ?", batch)[0]
        return StoredBatch(file, remote, entries)

    def name_batch(self, batch: int, remote: str) -> None:
        self._run("UPDATE batches SET remote = ? WHERE id = ?", remote, batch)

    def dissolve_batch(self, batch: int) -> None:
        """Its lines go into a later wave."""
        self._run("UPDATE lines SET batch = NULL WHERE batch = ?", batch)

    def keep_results(self, results: dict[int, str]) -> None:
        with self.transaction():
            for entry, result in results.items():
                self._run("UPDATE lines SET result = ? WHERE entry = ?", result, entry)

    def drop_refusals(self, status: int) -> None:
        """The lines that were refused with this HTTP status are sent again."""
        alike = "json_extract(result, '$.status') = ? AND json_extract(result, '$.body.choices') IS NULL"
        self._run(f"UPDATE lines SET batch = NULL, result = NULL WHERE {alike}", status)

    def drop_lines(self, key: str) -> None:
        self._run("DELETE FROM lines WHERE key = ?", key)

    def usage(self) -> list[Usage]:
        with _explained(self._path):
            return _usage(self._db, self._path)

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise _explanation(error, self._path) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._run("BEGIN")
        try:
            yield
            self._run("COMMIT")
        finally:
            self._db.rollback()

    def _in_earlier(self, column: Literal["key", "user"], value: str) -> list[Any]:
        rows: list[Any] = []
        for path, db in self._earlier:
            with _explained(path):
                rows += db.execute(f"SELECT * FROM replies WHERE {column} = ?", (value,))
        return rows


def read_usage(path: Path) -> list[Usage]:
    """Usage by stage and model. It changes nothing, so it is safe while a job runs."""
    if not (db := _read_only(path)):
        return []
    with _explained(path), closing(db):
        return _usage(db, path)


def read_call_totals(path: Path) -> dict[str, CallTotal]:
    """By `call_id`, from a journal that a job has just used. Calls made under format 1 are not among them."""
    if not (db := _read_only(path)):
        return {}
    with _explained(path), closing(db):
        rows = db.execute(
            "SELECT call, COUNT(*), SUM(input_tokens), SUM(output_tokens),"
            " CASE WHEN COUNT(reserved) = COUNT(*) THEN TOTAL(cost) END, TOTAL(seconds) FROM ledger GROUP BY call"
        )
        return {call: CallTotal(*figures) for call, *figures in rows}


def _usage(db: sqlite3.Connection, path: Path) -> list[Usage]:
    current = _version(db, path) > 1  # a journal that is only read is not migrated
    rows = db.execute(
        f"""
        SELECT stage, model, COUNT(*), SUM(outcome = 'good'), SUM(input_tokens), SUM(output_tokens), SUM(cached_tokens),
               CASE WHEN COUNT(reserved) = COUNT(*) THEN TOTAL(cost) END,
               TOTAL(CASE WHEN outcome = 'unanswered' THEN reserved END), TOTAL(seconds),
               {"TOTAL(saving)" if current else "0"}
        FROM ledger GROUP BY stage, model, reserved IS NULL ORDER BY MIN(id)
        """
    ).fetchall()
    adapted = db.execute("SELECT DISTINCT model, name FROM adaptations ORDER BY name").fetchall() if current else []
    rows = [(*row, [name for model, name in adapted if model == row[1]]) for row in rows]
    return [Usage(**dict(zip(Usage.model_fields, row, strict=True))) for row in rows]


def _read_only(path: Path) -> sqlite3.Connection | None:
    """None if there is no journal there yet."""
    if not path.exists():
        return None
    # Without a write-ahead log there is no writer, and `immutable` lets a read-only folder open.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with _explained(path):
        db = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
        return db if _version(db, path) else None


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(_MIGRATIONS):
        raise InputError(f"{path} was written by a newer permem-gen (journal format {version}). Upgrade to use it.")
    return version


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise _explanation(error, path) from None


def _explanation(error: sqlite3.DatabaseError, path: Path) -> PermemError:
    if isinstance(error, sqlite3.OperationalError):
        return PermemError(
            f"Cannot use the journal {path}: {error}. Check that the disk has room and is writable, "
            "then run the same command again: replies already paid for are kept."
        )
    return InputError(
        f"The journal {path} is damaged: {error}. Restore it from a copy, or move it away "
        "(finished work is kept, and unfinished work is paid for again)."
    )
