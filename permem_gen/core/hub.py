"""What all use of the Hugging Face Hub shares: addresses, the client, and its failures in plain words."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from dotenv import dotenv_values
from huggingface_hub import HfApi, errors
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]  # its own client, exported lazily

from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError, PermemError

TIMEOUT_SECONDS = 30
UNREACHABLE = (httpx.TransportError, errors.OfflineModeIsEnabled)
FAILURES = (httpx.HTTPError, httpx.InvalidURL, OSError)

_URL = re.compile(
    r"hf://datasets/(?P<repo>[\w.-]+/[\w.-]+)(?:@(?P<revision>refs/(?:convert|pr)/\w+|[^/]+))?(?:/(?P<path>.*))?"
)


class Address(NamedTuple):
    repo: str
    revision: str
    path: str


def parse_address(url: str) -> Address:
    if not (parts := _URL.fullmatch(url.strip())):
        raise InputError(
            "That address cannot be used. Write a data set on the Hub as "
            "hf://datasets/owner/name[@revision][/path], or download the file and give its path."
        )
    return Address(parts["repo"], unquote(parts["revision"] or "main"), (parts["path"] or "").strip("/"))


def connect() -> HfApi:
    """HF_TOKEN and HF_ENDPOINT come from the environment or else `.env`. With no token, `hf auth login`'s is used."""
    file = Path(".env")
    settings = {**dotenv_values(stream=io.StringIO(read_text(file) if file.is_file() else "")), **os.environ}
    token = (settings.get("HF_TOKEN") or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("HF_TOKEN holds a line break, a curly quote or the like. Paste the token again.")
    return HfApi(endpoint=(settings.get("HF_ENDPOINT") or "").rstrip("/") or None, token=token or None)


@contextmanager
def fetching(repo: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise InputError(f"{repo} is gated. Accept its terms on the Hub, and set HF_TOKEN.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise InputError(
            f"The Hub has no data set called {repo}. Check the name, or set HF_TOKEN if it is private."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{repo} has no such revision. Check what follows the @.") from None
    except FAILURES as error:
        raise PermemError(
            f"{repo} could not be fetched from the Hub ({cause_of(error)}). Check the network, HF_TOKEN, HF_ENDPOINT "
            "and HF_HUB_OFFLINE, or download the data set and give its folder."
        ) from None


def cause_of(error: BaseException) -> str:
    """The error's own text is left out: it may quote a signed address or echo the token."""
    if status := status_of(error):
        return f"HTTP {status}"
    return (isinstance(error, OSError) and error.strerror) or type(error.__cause__ or error).__name__


def status_of(error: BaseException | None) -> int | None:
    """The HTTP status behind an error, which the client may have wrapped in another."""
    if isinstance(error, errors.HfHubHTTPError | httpx.HTTPStatusError):
        return int(error.response.status_code)
    return status_of(error.__cause__) if error else None
