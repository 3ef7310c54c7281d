"""The base of every record that is stored or printed."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    FORMAT: ClassVar[int] = 1
    """The version of a stored record. Raise it when a field is added, and give the field a default for older files."""


class Failure(Record):
    """A step that a model call could not complete. Running the job again retries it."""

    stage: str
    session_id: int | None = None
    kind: str
    message: str
