"""What the gateway sends to a backend, and what comes back."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NotRequired, Protocol, TypedDict


class Message(TypedDict):
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: NotRequired[list[dict[str, Any]]]
    tool_call_id: NotRequired[str]


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    seed: int
    max_tokens: int
    schema: dict[str, Any] | None = None
    """A JSON schema, without references, that the reply must follow."""
    strict: bool = True
    """Whether the schema is in the narrow dialect that OpenAI enforces. A plugin's may not be."""
    passed: dict[str, Any] = field(default_factory=dict)
    """Fields of a plugin's request that go on as they are. With `tools`, the reply's text is its message as JSON."""
    params: dict[str, Any] = field(default_factory=dict)
    """Sampling parameters under their OpenAI names, such as `temperature`."""
    start: str = ""
    """Words that the reply has already begun with. The backend returns only what follows them."""
    max_sentences: int | None = None
    """Where the backend can, it ends a plain-text reply after this many new sentences."""
    chance_of: str = ""
    """Where the backend can, it replies with the probability that the model would begin with this word."""
    cache_breaks: tuple[int, ...] = ()
    """Offsets in the last message. Later requests will begin with all that stands before the last of them."""
    adaptations: frozenset[str] = frozenset()
    """What the endpoint is known to need, from `adaptations.py`."""

    @property
    def text(self) -> str:
        return "\n".join(message["content"] for message in self.messages)


class Tokens(NamedTuple):
    input: int
    """All of them, with those read from a prompt cache or written to it."""
    output: int
    """With reasoning."""
    cached: int = 0
    cache_written: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    finish: Literal["stop", "length", "content_filter", "broken_off"]
    tokens: Tokens | None
    """None if the server did not count them."""


class Unavailable(Exception):
    """The model did not answer this time, and may the next."""

    def __init__(
        self, message: str, *, throttled: bool = False, retry_after: float | None = None, maybe_billed: bool = False
    ) -> None:
        super().__init__(message)
        self.throttled = throttled
        self.retry_after = retry_after
        self.maybe_billed = maybe_billed


class Backend(Protocol):
    """One model. It makes one attempt at each request: retrying is the gateway's job."""

    async def complete(self, request: Request) -> Reply:
        """Raises `Unavailable` to be retried, `CallFailed` if this request can never pass, else `PermemError`."""

    async def close(self) -> None: ...
