"""A benchmark on disk, read one user at a time."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from permem_gen.benchmark.schema import User, Variant
from permem_gen.benchmark.splits import Split, groups_of, splits_of
from permem_gen.core.errors import InputError, suggestion

if TYPE_CHECKING:
    import polars as pl

Table = Literal["users", "sessions", "memories"]


@dataclass(frozen=True)
class Benchmark:
    """What `load` returns. Iterate it for its users, or index it by a user's id. It holds one user at a time."""

    name: str
    """What messages and results call it."""
    user_ids: list[str]
    """The ids of its users."""
    language: str | None
    """The language of its text. None where the source does not say."""
    _read: Callable[[str], User] = field(repr=False)
    missing_users: int = 0
    """Users that were asked for and have no sessions yet."""
    failed_sessions: dict[str, list[int]] = field(default_factory=dict)
    """By user, the ids of sessions that could not be written."""
    _planned_sessions: dict[str, int] = field(default_factory=dict, repr=False)
    _anomalies: dict[str, Counter[str]] = field(default_factory=dict, repr=False)
    _failed_are_excluded: bool = field(default=False, repr=False)
    _kind: str = field(default="other", repr=False)
    """The format's name for its data, such as `run`, `release` or `locomo`."""
    _folder: Path | None = field(default=None, repr=False)
    """That of a run or a release, whose manifest says how it was made."""

    _stored_splits: dict[str, Split] | None = field(default=None, repr=False)

    @cached_property
    def splits(self) -> dict[str, Split]:
        """Each user's split: `train`, `validation` or `test`. A release keeps those that it was written with."""
        return self._stored_splits or splits_of(groups_of(self))

    def __iter__(self) -> Iterator[User]:
        return map(self._read, self.user_ids)

    def __len__(self) -> int:
        return len(self.user_ids)

    def __getitem__(self, user_id: str) -> User:
        self.require_user(user_id)
        return self._read(user_id)

    def require_user(self, user_id: str) -> None:
        if user_id not in self.user_ids:
            raise InputError(f"{self.name} has no user '{user_id}'. {suggestion(str(user_id), self.user_ids[:50])}")

    def frame(self, table: Table, *, variant: Variant = "dynamic") -> "pl.DataFrame":
        """All `users`, `sessions` or reference `memories`, with a release's columns. `static` stops at the shift."""
        import polars as pl

        from permem_gen.benchmark.formats.release.tables import SCHEMAS, as_arrow

        for typed, known in ((table, get_args(Table)), (variant, get_args(Variant))):
            if typed not in known:
                raise InputError(f"There is no table or variant '{typed}'. {suggestion(str(typed), known)}")
        parts = (
            as_arrow(user.before_shift() if variant == "static" else user, self.splits[user.id], table) for user in self
        )
        return pl.concat(map(pl.DataFrame, [SCHEMAS[table].empty_table(), *parts]), rechunk=True)

    @property
    def anomalies(self) -> dict[str, int]:
        """What was odd in the users read so far, and was put up with."""
        return dict(sorted(sum(self._anomalies.values(), Counter()).items()))

    @property
    def unfinished(self) -> str:
        """What is still missing, in words. Empty if nothing is."""
        failed = 0 if self._failed_are_excluded else sum(map(len, self.failed_sessions.values()))
        gaps = {"user(s) have no sessions yet": self.missing_users, "session(s) failed": failed}
        return " and ".join(f"{count} {what}" for what, count in gaps.items() if count)
