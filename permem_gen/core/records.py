"""The base of every record that is stored or printed."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Failure(Record):
    """A step that a model call could not complete. Running the job again retries it."""

    stage: str
    session_id: int | None = None
    kind: str
    message: str
