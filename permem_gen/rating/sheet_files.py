"""Writes a blind sample as a spreadsheet, and reads filled sheets back."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from permem_gen.core.errors import InputError
from permem_gen.core.files import replacing
from permem_gen.core.tables import read_rows
from permem_gen.core.tables.delimited import as_text_cell, from_text_cell
from permem_gen.rating.sheets import Item, Subject, choices
from permem_gen.rating.votes import Rater, Vote

_COLUMNS = ("item", "rater", "answer", "comment")
# Excel's cells hold 32,767 UTF-16 units, and a character may take two.
_CELL_CHARACTERS = 16_000
# Where lists are separated by semicolons, Excel ignores this file's quotes and starts a cell at each of these.
_FORMULA_WITHIN = re.compile(r'(?<=[\n\r\t;])(?="*[=+\-@])')

_Cells = dict[str, str]


def write_sheet(path: Path, items: Sequence[Item]) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"A sheet is a CSV file. Give --sheet a name that ends in .csv, not {path.name}.")
    if path.exists() and not _is_blank_sheet(path):
        raise InputError(f"{path} exists and is not a blank sheet, so it is kept. Give --sheet another name.")
    texts = [_cells(item.text) for item in items]
    width = max(map(len, texts), default=1)
    with replacing(path) as file:
        file.write("\ufeff")  # or Excel does not take it for UTF-8
        sheet = csv.writer(file)
        sheet.writerow([*_COLUMNS, "choices", "question", "text", *(f"text_{n + 1}" for n in range(1, width))])
        for item, text in zip(items, texts, strict=True):
            row = [item.id, "", "", "", " or ".join(item.choices), item.question, *text]
            sheet.writerow(row + [""] * (width - len(text)))


def _cells(text: str) -> list[str]:
    text = _FORMULA_WITHIN.sub(" ", text)
    return [as_text_cell(text[at : at + _CELL_CHARACTERS]) for at in range(0, len(text), _CELL_CHARACTERS)]


def _is_blank_sheet(path: Path) -> bool:
    try:
        rows = [cells for _, cells in _rows(path)]
    except InputError:
        return False
    return bool(rows) and not any(cells[column] for cells in rows for column in _COLUMNS[1:])


def read_sheets(paths: Iterable[Path], subjects: Mapping[str, Subject]) -> list[Vote]:
    """`subjects` are all that the benchmark has, by item id."""
    votes: dict[tuple[Subject, Rater], tuple[Vote, str]] = {}
    spellings: dict[str, str] = {}
    for path in paths:
        for where, cells in _answered(path):
            name = spellings.setdefault(cells["rater"].casefold(), cells["rater"])
            # A panel's saved ratings say whose they are, and must not pass for a person's.
            rater = Rater("model" if cells["rater_kind"].lower() == "model" else "human", name)
            vote = _vote(cells, rater, subjects, where)
            first, first_place = votes.setdefault((vote.subject, rater), (vote, where))
            if first.yes != vote.yes:
                raise InputError(
                    f"{where}: {name} gives another answer for {cells['item']} than in {first_place}. "
                    "Keep one, or give each person their own name under 'rater'."
                )
    return [vote for vote, _ in votes.values()]


def _answered(path: Path) -> Iterator[tuple[str, _Cells]]:
    """A name typed once holds for the whole sheet. Without any, the file's name stands in."""
    rows = list(_rows(path))
    if not (answered := [(where, cells) for where, cells in rows if cells["answer"]]):
        raise InputError(f"{path} has no answers. Fill in its 'answer' column, and save it as CSV.")
    names = list({cells["rater"].casefold(): cells["rater"] for _, cells in rows if cells["rater"]}.values())
    for where, cells in answered:
        if len(names) > 1 and not cells["rater"]:
            raise InputError(f"{where} names no rater, in a sheet that has several. Fill in its 'rater'.")
        yield where, cells | {"rater": cells["rater"] or (names[0] if names else str(path))}


def _rows(path: Path) -> Iterator[tuple[str, _Cells]]:
    rows = [(row.where, row.by_key()) for row in read_rows(path, known_columns=_COLUMNS)]
    for column in ("item", "answer"):
        if rows and not any(column in values for _, values in rows):
            raise InputError(f"{path} has no column '{column}'. A sheet has these: {', '.join(_COLUMNS)}.")
    for where, values in rows:
        yield where, {column: _typed(values.get(column)) for column in (*_COLUMNS, "rater_kind")}


def _typed(cell: object) -> str:
    return "" if cell is None else from_text_cell(" ".join(unicodedata.normalize("NFKC", str(cell)).split()))


def _vote(cells: _Cells, rater: Rater, subjects: Mapping[str, Subject], where: str) -> Vote:
    if (subject := subjects.get(cells["item"].lower())) is None:
        raise InputError(
            f"{where}: this benchmark has no item {cells['item'][:40]!r}. "
            "Leave the 'item' column as it was written, and name the benchmark that the sheet was drawn from."
        )
    yes, no = choices(subject.task)
    if (answer := cells["answer"].lower().rstrip(".")) not in (yes, no):
        raise InputError(f"{where}: the answer is {cells['answer'][:40]!r}. Write {yes} or {no}, or leave it blank.")
    return Vote(subject, rater, answer == yes, cells["comment"])
