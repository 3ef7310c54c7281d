"""Where personas come from: the built-in set, a file, a folder or a data set on the Hub."""

from collections.abc import Iterator
from typing import Protocol

from permem_gen.benchmark.schema import Persona
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.resources import shipped
from permem_gen.core.tables import Row
from permem_gen.personas.local import CheckedPool, LocalSample, table_files, too_long_to_check
from permem_gen.personas.rows import KNOWN_COLUMNS, PersonaRow


class PersonaPool(Protocol):
    """Personas in a seeded order, which is the same each time they are iterated."""

    label: str  # names the source in a manifest, so it holds no local path
    sampled: bool  # whether rows are read only as they are drawn
    size: int  # if sampled, an upper bound
    minors: int  # left out; if sampled, among the rows drawn so far

    def __iter__(self) -> Iterator[Persona]: ...


class _RowSample(Protocol):
    size: int
    first_draw: list[Row]

    def __iter__(self) -> Iterator[Row]: ...


def open_personas(source: str | None, *, seed: int, min_age: int = 18, sample_files: bool = True) -> PersonaPool:
    """The personas of a file, a folder or `hf://datasets/owner/name[@revision][/path]`, or else the built-in ones.

    Without `sample_files`, even long files are read whole, which gives another order.
    """
    pool: PersonaPool
    if source is None:
        pool = CheckedPool([shipped("personas") / "personas.jsonl"], "built-in", seed, min_age)
    elif "://" in source:
        from permem_gen.personas.hub import HubSample

        rows = HubSample(source, seed=seed, known_columns=KNOWN_COLUMNS)
        pool = _SampledPool(rows, rows.pinned_url, min_age)
    else:
        files, label = table_files(typed_path(source)), typed_path(source).resolve().name
        if sample_files and too_long_to_check(files):
            pool = _SampledPool(LocalSample(files, seed), label, min_age)
        else:
            pool = CheckedPool(files, label, seed, min_age)
    if not pool.size:
        cause = f"all {pool.minors:,} are under {min_age}" if pool.minors else "it needs a header and a row, at least"
        raise InputError(f"{pool.label} has no personas to use: {cause}.")
    return pool


class _SampledPool:
    """Draws rows as they are needed. Repeated and unusable ones are passed over."""

    sampled = True

    def __init__(self, rows: _RowSample, label: str, min_age: int) -> None:
        self._rows, self._min_age = rows, min_age
        self.label, self.size, self.minors = label, rows.size, 0
        self._refuse_if_unusable(self._rows.first_draw)

    def __iter__(self) -> Iterator[Persona]:
        seen: set[str] = set()
        minors = 0
        for row in self._rows:
            try:
                persona = self._adult(row)
            except InputError:
                continue
            if persona is None:
                minors += 1
                self.minors = max(self.minors, minors)
            elif persona.id not in seen:
                seen.add(persona.id)
                yield persona

    def _adult(self, row: Row) -> Persona | None:
        person = PersonaRow(row)
        return None if person.is_younger_than(self._min_age) else person.persona()

    def _refuse_if_unusable(self, rows: list[Row]) -> None:
        errors = []
        for row in rows:
            try:
                self._adult(row)
            except InputError as error:
                errors.append(error)
        if errors and len(errors) == len(rows):
            raise errors[0]
