"""What the backend and its worker process say to each other.

The backend sends the model, then `Call`s and `Cancel`s. The worker sends `Answer`s, and a `PermemError` if it gives up.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from permem_gen.core.errors import CallFailed, InputError, PermemError
from permem_gen.llm.backend import Reply, Request


@dataclass(frozen=True)
class Call:
    call_id: int
    request: Request


@dataclass(frozen=True)
class Cancel:
    call_id: int


@dataclass(frozen=True)
class Overflow:
    """Stands in for a `CallFailed`, which cannot be pickled."""

    message: str


@dataclass(frozen=True)
class Answer:
    call_id: int
    result: Reply | Overflow | InputError

    def outcome(self) -> Reply | PermemError:
        return CallFailed("context_overflow", self.result.message) if isinstance(self.result, Overflow) else self.result


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[Any]:
    while True:
        try:
            yield pickle.load(pipe)
        except EOFError:
            return


def cause(error: Exception) -> str:
    """The last line of a library's error, as a sentence. The lines before it point into that library's source."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return f"{lines[-1].rstrip('.')}."
