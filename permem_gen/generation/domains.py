"""The domains in which a person may use an assistant."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from permem_gen.benchmark.schema import Domain
from permem_gen.core.decoding import read_text, typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.tables import Row, column_key, parse_rows, read_rows, without_fence
from permem_gen.core.tables.json_rows import json_items
from permem_gen.core.tables.row import checked_row, writable

MAX_DOMAINS = 200
MAX_NAME_CHARACTERS = 200
MAX_DESCRIPTION_CHARACTERS = 5_000

PAPER_DOMAINS = (
    "Academic Study & Learning",
    "Business & Entrepreneurship",
    "Career Development & Job Search",
    "Data Analysis & Visualization",
    "Event Planning",
    "Health & Wellness",
    "Home & Real Estate",
    "Language Learning",
    "Legal & Administrative Affairs",
    "Math & Quantitative Problem Solving",
    "Mental Health & Emotional Support",
    "News & Current Events",
    "Personal Finance & Investment",
    "Recipe Advice & Meal Planning",
    "Relationship & Social Advice",
    "Shopping & Product Research",
    "Software Development & Coding",
    "Sport & Physical Activity",
    "Travel Planning",
    "Writing Assistant",
)

_MAX_BYTES = 4 * 2**20
_NAME_COLUMNS = ("name", "domain", "domain_name")
_COLUMNS = (*_NAME_COLUMNS, "description")
_BULLET = re.compile(r"^(?:[-*+•–]|\d+[.)])(?:\s+|$)")
_COMMENT = re.compile(r"^\s*#.*|\s#\s.*")


def read_domains(source: str | list[str] | None) -> list[Domain]:
    """The domains in a file or a list of names, or else the paper's."""
    if isinstance(source, str):
        path = typed_path(source)
        return _distinct(_rows_in(path), path.name)
    names = PAPER_DOMAINS if source is None else source
    return _distinct((_named(name, f"domains, item {number}") for number, name in enumerate(names, 1)), "The list")


def _rows_in(path: Path) -> Iterator[Row]:
    suffix = path.suffix.lower()
    if suffix not in (".txt", ".text", ".md", ".list", "", ".json", ".jsonl"):
        return read_rows(path, known_columns=_COLUMNS)
    text = without_fence(read_text(path, max_bytes=_MAX_BYTES))
    if suffix.startswith(".json") or re.match(r'\s*(\{|\[\s*["{])', text):
        items = json_items(text, path.name)
        return (checked_row(item, where) if isinstance(item, dict) else _named(item, where) for item, where in items)
    first_cells = re.split(r"[\t,;]", text.lstrip().partition("\n")[0])
    if any(column_key(cell.strip('" ')) in _NAME_COLUMNS for cell in first_cells):
        return parse_rows(text, path.name, known_columns=_COLUMNS)
    names = (_BULLET.sub("", _COMMENT.sub("", line).strip()) for line in text.split("\n"))
    return (_named(name, f"{path.name}, line {number}") for number, name in enumerate(names, 1) if name)


def _named(name: Any, where: str) -> Row:
    return Row({"name": writable(name, where)}, where)


def _distinct(rows: Iterable[Row], source: str) -> list[Domain]:
    domains = []
    seen: dict[str, str] = {}
    for row in islice(rows, MAX_DOMAINS + 1):
        domain = _domain(row)
        key = domain.name.casefold()
        if key in seen:
            raise InputError(f"{row.where}: duplicate domain '{domain.name}', also at {seen[key]}. Remove one.")
        seen[key] = row.where
        domains.append(domain)
    if not domains:
        raise InputError(f"{source} has no domains. Give one name a line, or a table with a 'name' column.")
    if len(domains) > MAX_DOMAINS:
        raise InputError(f"{source} has more than {MAX_DOMAINS} domains. Keep those that matter most.")
    return domains


def _domain(row: Row) -> Domain:
    values = row.by_key()
    column = next((column for column in _NAME_COLUMNS if column in values), None)
    if column is None:
        found = ", ".join(row.values)[:200]
        raise InputError(f"{row.where}: no column is called 'name' or 'domain' (found: {found}). Add that header.")
    name = _one_line(values[column], "name", MAX_NAME_CHARACTERS, row.where)
    if not name:
        raise InputError(f"{row.where}: the domain has no name. Give it one, or remove it.")
    description = _one_line(values.get("description"), "description", MAX_DESCRIPTION_CHARACTERS, row.where)
    return Domain(name=name, description=description)


def _one_line(value: Any, what: str, longest: int, where: str) -> str:
    if not isinstance(value, str | None) or len(value or "") > longest:
        raise InputError(f"{where}: a domain's {what} must be text of at most {longest:,} characters.")
    return unicodedata.normalize("NFC", " ".join((value or "").replace("\u200b", "").split()))
