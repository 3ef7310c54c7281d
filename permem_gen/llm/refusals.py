"""Decides what a provider's error means: try again, give up on this call, or stop the job."""

import email.utils
import math
import re
import time

from permem_gen.core.errors import CallFailed, PermemError
from permem_gen.llm.backend import Unavailable

_FILTER = re.compile(r"content_?policy|content_filter|content management policy|safety system", re.IGNORECASE)
_OVERFLOW = re.compile(r"context[ _]?(length|window|size)|prompt is too long", re.IGNORECASE)
_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|credit balance is too low", re.IGNORECASE)
_UNKNOWN_MODEL = re.compile(r"model_not_found|invalid model|not a valid model", re.IGNORECASE)


def refusal(status: int, code: str, message: str, retry_after: str | None) -> Exception:
    """`message` must already be free of secrets."""
    clues = f"{code} {message}"
    said = f"(HTTP {status}: {message})"
    if status == 402 or _QUOTA.search(clues):
        return PermemError(f"the account's quota is used up {said}. Add credit, then run the same command again.")
    if status == 429:
        return Unavailable(f"rate limit {said}", throttled=True, retry_after=_seconds(retry_after))
    if _FILTER.search(clues):
        return CallFailed("content_filter", f"the provider's content filter refused the request {said}.")
    if _OVERFLOW.search(clues):
        return CallFailed("context_overflow", f"the prompt and max_tokens do not fit the model's context {said}.")
    if status in (404, 405) or 300 <= status < 400 or _UNKNOWN_MODEL.search(clues):
        return PermemError(f"unknown model or endpoint {said}. Check --model and --api-base.")
    if status in (401, 403):
        return PermemError(f"the API key was refused {said}. Set a valid one in the environment or in .env.")
    if status in (400, 413, 422):
        return CallFailed("rejected", f"the provider rejected the request {said}.")
    return Unavailable(f"no answer {said}", retry_after=_seconds(retry_after), maybe_billed=status in (408, 504))


def _seconds(retry_after: str | None) -> float | None:
    """`Retry-After` is a number of seconds or a date."""
    try:
        seconds = float(retry_after or "")
    except ValueError:
        date = email.utils.parsedate_tz(retry_after)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return max(seconds, 0) if math.isfinite(seconds) else None
