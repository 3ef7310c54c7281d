"""Sorts a provider's error by what must be done: try again, give up on this call, or stop the job."""

import email.utils
import math
import re
import socket
import ssl
import time
from collections.abc import Iterator
from typing import Any

from permem_gen.core.errors import CallFailed, InputError, PermemError
from permem_gen.llm.backend import Unavailable
from permem_gen.llm.replies import BadReply
from permem_gen.llm.secrets import Redactor


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_CREDIT = _any_of(
    r"insufficient[_ ](?:quota|balance|credits|funds)|billing_(?:hard_limit|not_active|error)|credit[_ ]balance",
    r"spend(?:ing)?[_ ](?:limit|cap)|API usage limits|no credits? left|credits are depleted|budget has been exceeded",
)
_DAILY_QUOTA = re.compile(r"PerDay")
_TOO_LARGE = _any_of(r"request too large for")
_LIMIT_AND_REQUEST = _any_of(r"limit:? (\d+), (?:used:? \d+, )?requested:? ~?(\d+)")
_FILTER = _any_of(
    r"content_?policy|content_filter|content management policy|content filtering|safety system|moderation|flagged",
    r"data_inspection_failed|content exists risk|prohibited_content|guardrail",
)
_OVERFLOW = _any_of(r"context[ _]?(?:length|window|size|limit)|(?:prompt|input) is too long|input token count")
_UNKNOWN_MODEL = _any_of(r"model_not_found|invalid model|not a valid model|model_decommissioned")
_BAD_KEY = _any_of(r"API_KEY_INVALID|API key not valid|incorrect API key")
_FORM_NOT_FILLED = _any_of(r"json_validate_failed|tool_use_failed|failed to (?:generate|validate) JSON")
# Some servers answer 500 when a chat template refuses its messages.
_TEMPLATE = _any_of(r"role not supported|roles must alternate|only user and assistant roles")
_WAIT = _any_of(r"(?:retry_?Delay\W+|(?:try again|retry) (?:in|after) )((?:\d[\d.]* ?(?:ms|[hms])[a-z]*)+)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_CHARACTERS_READ = 5000


class Rejected(CallFailed):
    """The request was not accepted in this form. Another may pass."""

    def __init__(self, status: int, clues: str, said: str) -> None:
        super().__init__("rejected", f"the provider rejected the request {said}.")
        self.status, self.clues, self.said = status, clues, said


def refusal(status: int, body: Any, redactor: Redactor, retry_after: str | None = None) -> Exception:
    """`body` is the error's JSON, or its text. Providers put the telling words in many places, so all of it is read."""
    page, message = str(body)[:_CHARACTERS_READ], redactor.error(_message(body))
    said = f"(HTTP {status}: {message})"
    if status == 402 or _NO_CREDIT.search(page):
        return PermemError(
            f"the account's credit or quota is used up {said}. Add credit or raise its spending limit, then run the "
            "same command again."
        )
    if status in (413, 429) and _never_fits(page):
        return InputError(
            f"one request is larger than the account's limit on tokens a minute {said}. Lower max_tokens in the "
            "config, since it counts towards that, or have the limit raised."
        )
    if status == 429:
        if _DAILY_QUOTA.search(page):
            return PermemError(f"the account's daily quota is used up {said}. Run the same command again tomorrow.")
        return Unavailable(f"rate limit {said}", throttled=True, retry_after=_wait(retry_after, page))
    if _FORM_NOT_FILLED.search(page):
        return BadReply(f"the provider keeps failing to fill the form {said}", "broken_off")
    if _FILTER.search(page):
        return CallFailed("content_filter", f"the provider's content filter refused the request {said}.")
    if _OVERFLOW.search(page):
        return CallFailed(
            "context_overflow",
            f"the prompt and max_tokens do not fit the model's context {said}. Lower max_tokens, or raise the "
            "server's context size.",
        )
    if status in (404, 405) or 300 <= status < 400 or _UNKNOWN_MODEL.search(page):
        return PermemError(f"unknown model or endpoint {said}. Check --model and --api-base.")
    if status in (401, 403) or _BAD_KEY.search(page):
        return PermemError(f"the API key was refused {said}. Set a valid one in the environment or in .env.")
    if status in (400, 413, 422) or _TEMPLATE.search(page):
        return Rejected(status, f"{_details(body).get('param') or ''} {message}", said)
    return Unavailable(f"no answer {said}", retry_after=_wait(retry_after, page), maybe_billed=status in (408, 504))


def broken_connection(error: BaseException, words: str) -> Exception:
    """For a request that got no HTTP answer. `words` describe the error, and must be free of secrets."""
    causes = list(_causes(error))
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return PermemError(
            "the server's certificate cannot be verified. If it is self-signed, or from your organisation's own "
            "authority, set SSL_CERT_FILE to a PEM file that holds it."
        )
    if any(isinstance(cause, ConnectionRefusedError | socket.gaierror) for cause in causes):
        return Unavailable("cannot connect")
    return Unavailable(f"no answer ({words or 'timed out'})", maybe_billed=True)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Each HTTP library wraps the system's error in several of its own."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _details(body: Any) -> dict[str, Any]:
    if not isinstance(body, dict):
        return {}
    return _details(body["error"]) if isinstance(body.get("error"), dict) else body


def _message(body: Any) -> str:
    return str(_details(body).get("message") or _details(body).get("error") or body)


def _never_fits(page: str) -> bool:
    sizes = _LIMIT_AND_REQUEST.search(page)
    return int(sizes[2]) > int(sizes[1]) if sizes else bool(_TOO_LARGE.search(page))


def _wait(retry_after: str | None, page: str) -> float | None:
    """In seconds. `Retry-After` is a number or a date, and a body says the like of "1m2.5s"."""
    if not retry_after and (found := _WAIT.search(page)):
        parts = re.findall(r"(\d+(?:\.\d+)?) ?(ms|[hms])", found[1].lower().replace("millis", "ms"))
        return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    try:
        seconds = float(retry_after or "")
    except ValueError:
        date = email.utils.parsedate_tz(retry_after)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None
