"""Where personas come from: the built-in set, a file, a folder or a data set on the Hub."""

from collections.abc import Iterator
from typing import Protocol

from permem_gen.benchmark.schema import Persona
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.resources import shipped
from permem_gen.core.tables import Row
from permem_gen.personas.local import LocalPool, table_files
from permem_gen.personas.rows import KNOWN_COLUMNS, PersonaRow


class PersonaPool(Protocol):
    """Personas in a seeded order, which is the same each time they are iterated."""

    label: str  # names the source in a manifest, so it holds no local path
    size: int  # exact for local sources, an upper bound for the Hub
    minors: int  # left out; for the Hub, among the rows drawn so far

    def __iter__(self) -> Iterator[Persona]: ...


def open_personas(source: str | None, *, seed: int, min_age: int = 18) -> PersonaPool:
    """The personas of a file, a folder or `hf://datasets/owner/name[@revision][/path]`, or else the built-in ones."""
    pool: PersonaPool
    if source is None:
        pool = LocalPool([shipped("personas") / "personas.jsonl"], "built-in", seed, min_age)
    elif "://" in source:
        pool = _HubPool(source, seed, min_age)
    else:
        path = typed_path(source)
        pool = LocalPool(table_files(path), path.resolve().name, seed, min_age)
    if not pool.size:
        cause = f"all {pool.minors:,} are under {min_age}" if pool.minors else "it needs a header and a row, at least"
        raise InputError(f"{pool.label} has no personas to use: {cause}.")
    return pool


class _HubPool:
    """Draws rows as they are needed. A user cannot mend them, so repeated and unusable ones are passed over."""

    def __init__(self, url: str, seed: int, min_age: int) -> None:
        from permem_gen.personas.hub import HubSample

        self._rows = HubSample(url, seed=seed, known_columns=KNOWN_COLUMNS)
        self._min_age = min_age
        self.label = self._rows.pinned_url
        self.size = self._rows.size
        self.minors = 0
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
