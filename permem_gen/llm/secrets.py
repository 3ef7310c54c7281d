"""Reads keys from the environment, and keeps them out of anything that is stored or shown."""

import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from dotenv import dotenv_values

from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError
from permem_gen.llm.settings import ModelSettings

_SECRET_NAME = re.compile(r"KEY|TOKEN$|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_SECRET_SHAPES = re.compile(
    r"(?<=bearer )[\w.~+/=-]{6,}|(?<=://)[^/\s@]+(?=@)|(?<=key=)[^&\s\"']+|\bsk-[\w*-]{8,}", re.IGNORECASE
)
_SHORTEST_SECRET = 8
_LONGEST_MESSAGE = 400
_HIDDEN = "[hidden]"


def load_dotenv() -> None:
    """Add the working folder's `.env` to the environment. What is already set there wins."""
    path = Path(".env")
    if path.is_file():
        for name, value in dotenv_values(stream=io.StringIO(read_text(path))).items():
            if value:
                os.environ.setdefault(name, value)


def api_key(settings: ModelSettings, provider: str) -> str:
    """Empty if there is none: a private server may need no key, and some providers sign in another way."""
    variable = settings.api_key_env or f"{provider.upper()}_API_KEY"
    key = os.environ.get(variable, "").strip()
    if settings.api_key_env and not key:
        raise InputError(f"The variable that api_key_env names for {settings.model} is not set. Add it to .env.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break, a curly quote or the like. Paste the key again.")
    return key


class Redactor:
    def __init__(self, variables: Iterable[str] = ()) -> None:
        names = {*variables, *filter(_SECRET_NAME.search, os.environ)}
        values = {os.environ.get(name, "").strip() for name in names}
        self._secrets = sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)

    def reply(self, text: str) -> str:
        """Hide this machine's keys. A plain word, the usual key of a self-hosted server, may be part of a reply."""
        for secret in self._secrets:
            if not secret.isalpha() or len(secret) >= 20:
                text = text.replace(secret, _HIDDEN)
        return text

    def error(self, text: str) -> str:
        """One short line, without this machine's keys or anything shaped like a key."""
        for secret in self._secrets:
            text = re.sub(re.escape(secret), _HIDDEN, text, flags=re.IGNORECASE)
        line = " ".join(_SECRET_SHAPES.sub(_HIDDEN, text).split()).encode(errors="replace").decode()
        return line if len(line) <= _LONGEST_MESSAGE else line[:_LONGEST_MESSAGE] + "..."
