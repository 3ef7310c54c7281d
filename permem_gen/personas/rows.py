"""Turns a row with any columns into a persona, in the same way whatever format it was saved in."""

import ast
import json
import math
import re
import warnings
from typing import Any

from permem_gen.benchmark.schema import Persona
from permem_gen.core.errors import InputError
from permem_gen.core.ids import fingerprint, safe_id
from permem_gen.core.tables import Row
from permem_gen.core.tables.row import writable

MAX_PERSONA_CHARACTERS = 100_000

ID_COLUMNS = ("uuid", "id", "persona_id", "user_id")
AGE_COLUMNS = ("age", "age_years", "age_(years)", "age_in_years", "age_group", "age_range")
SUMMARY_COLUMNS = (
    "persona",
    "personas",
    "input_persona",
    "description",
    "bio",
    "biography",
    "summary",
    "profile",
    "about",
    "text",
)
_LEADING_COLUMNS = (*SUMMARY_COLUMNS, "name", *AGE_COLUMNS, "sex", "gender", "occupation", "city", "country")
KNOWN_COLUMNS = frozenset((*ID_COLUMNS, *_LEADING_COLUMNS))

_BOOKKEEPING = re.compile(r"source|licen[cs]e|index|unnamed:_\d+|index_level_\d+|")
_SHORT_CHARACTERS = 80
_NO_AGE = ("unknown", "n/a", "na", "nan", "none", "null", "-", "?", "adult", "prefer not to say")
_AGE = re.compile(r"(?P<below>under|below|less than|<)?(?:[^\W\d]|[\s>=~'])*(?P<years>\d+(?:\.\d+)?(?:e\+?\d+)?)")
_OLDEST = 130


class PersonaRow:
    """A row's values as text, without the empty ones."""

    def __init__(self, row: Row) -> None:
        self.where = row.where
        values = row.by_key()
        if KNOWN_COLUMNS.isdisjoint(values) and any(map(_is_statement, row.values)):
            raise InputError(
                f"{row.where}: the first row looks like a persona. Put a header above it, such as 'persona'."
            )
        rendered = ((column, _render(value, row.where)) for column, value in values.items())
        self._fields = {column: text for column, text in rendered if text and not _BOOKKEEPING.fullmatch(column)}
        for column in (*ID_COLUMNS, *AGE_COLUMNS):
            if column in self._fields:  # one missing value makes pandas write a whole column as floats
                self._fields[column] = re.sub(r"^(\d+)[.,]0+$", r"\1", self._fields[column])
        self.given_id = self._first_of(ID_COLUMNS)
        self.summary = self._first_of(SUMMARY_COLUMNS)

    def __bool__(self) -> bool:
        return bool(self._fields)

    def is_younger_than(self, min_age: int) -> bool:
        """A range counts as its lower end. A row with no age is kept."""
        age = self._first_of(AGE_COLUMNS) or self._nested_age()
        if age is None or age.lower() in _NO_AGE:
            return False
        stated = _AGE.match(age[:_SHORT_CHARACTERS].lower())
        if not stated or float(stated["years"]) > _OLDEST:
            raise InputError(f"{self.where}: {age[:40]!r} is not an age. Write it in years, as a number, or clear it.")
        return (0 if stated["below"] else float(stated["years"])) < min_age

    def persona(self) -> Persona:
        text = self._text()
        if len(text) > MAX_PERSONA_CHARACTERS:
            raise InputError(f"{self.where}: the persona is over {MAX_PERSONA_CHARACTERS:,} characters. Shorten it.")
        return Persona(id=safe_id(self.given_id) if self.given_id else f"p-{fingerprint(text)}", text=text)

    def _text(self) -> str:
        fields = {column: text for column, text in self._fields.items() if column not in ID_COLUMNS}
        described = [text for column, text in fields.items() if column not in AGE_COLUMNS]
        if not described:
            raise InputError(f"{self.where}: nothing describes this person. Fill in a column such as 'persona'.")
        age = self._first_of(AGE_COLUMNS)
        if self.summary and len(described) == 1 and (age is None or f", {age}," in self.summary):
            return self.summary
        if len(fields) == 1:
            return described[0]
        return "\n".join(f"{column}: {text}" for column, text in sorted(fields.items(), key=_importance))

    def _nested_age(self) -> str | None:
        """The age inside a profile. Other columns may hold a child's or a pet's."""
        profiles = (self._fields.get(column, "") for column in ("persona", "profile", "demographics"))
        found = re.search(r"(?:^|, )age: (\d+)", "\n".join(profiles), re.IGNORECASE | re.MULTILINE)
        return found[1] if found else None

    def _first_of(self, columns: tuple[str, ...]) -> str | None:
        return next((self._fields[column] for column in columns if column in self._fields), None)


def _is_statement(column: str) -> bool:
    """A long column name may also be a survey's question."""
    return column.count(" ") >= 3 and not column.endswith(("?", ":", ")"))


def _importance(field: tuple[str, str]) -> tuple[bool, int, str]:
    """A small model sees only the start of a persona, so the summary and the short facts go there."""
    column, text = field
    rank = _LEADING_COLUMNS.index(column) if column in _LEADING_COLUMNS else len(_LEADING_COLUMNS)
    return len(text) > _SHORT_CHARACTERS and column not in SUMMARY_COLUMNS, rank, column


def _render(value: Any, where: str) -> str:
    return _flatten(_unpacked(value.strip(), where) if isinstance(value, str) else value)


def _unpacked(text: str, where: str) -> Any:
    """The list or mapping that a cell spells in JSON or Python, or else the text."""
    if text[:1] + text[-1:] in ("[]", "{}") and len(text) <= MAX_PERSONA_CHARACTERS:
        for parse in (json.loads, _python_literal):
            try:
                value = parse(text)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
            if isinstance(value, list | dict) and "Ellipsis" not in repr(value):
                return writable(value, where)
    return text


def _python_literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about backslashes in the user's text
        # NumPy prints no commas between items, and Python would run those strings together.
        return ast.literal_eval(re.sub(r"""(?<=[^\s,\[\\]['"])\s+(?=['"][^\s,\]])""", ", ", text))


def _flatten(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list):
        return "; ".join(filter(None, map(_flatten, value)))
    if isinstance(value, dict):
        pairs = sorted((str(key), _flatten(item)) for key, item in value.items())
        return ", ".join(f"{key}: {text}" for key, text in pairs if text)
    text = str(value).replace("\r\n", "\n").replace("\r", "\n").strip()
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text
