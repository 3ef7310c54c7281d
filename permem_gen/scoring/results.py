"""A results folder: rows as JSONL, and their summary in `results.json`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, TypeVar

from permem_gen.benchmark.schema import FactType
from permem_gen.core.errors import InputError
from permem_gen.core.files import count_records, read_record, stream_records
from permem_gen.core.records import Record
from permem_gen.core.statistics import Estimate
from permem_gen.llm.usage import Usage

R = TypeVar("R", bound=Record)

SUMMARY = "results.json"
Loss = Literal["gated_out", "never_written", "overwritten", "evicted", "crowded_out"]


class Decision(Record):
    user: str
    session_id: int
    gate: str
    store: bool
    hindsight: bool


class Cell(Record):
    """One memory system, behind one gate, under one budget."""

    memory: str
    gate: str
    budget: int
    token_budget: int | None

    @property
    def cell(self) -> "Cell":
        return Cell(memory=self.memory, gate=self.gate, budget=self.budget, token_budget=self.token_budget)


class Tally(Record):
    """Fact-sessions: one fact in one session of its life. Under `reference` they are weighted checkpoints."""

    required: int
    kept: int
    lost: dict[FactType, dict[Loss, int]]
    required_by_type: dict[FactType, int]
    superseded: int
    """Sessions in which a fact would still be needed, had it not been superseded."""
    superseded_held: int
    forgotten: int = 0
    """Sessions from a request to forget a fact onwards."""
    forgotten_held: int = 0
    readded_entries: int
    ignored_deletes: int


class UserRetention(Tally, Cell):
    FORMAT = 2

    user: str
    protocol: str
    judge: str
    retention: float | None
    """None for a user with no facts, and for a soft memory."""


class Span(Record):
    state: Literal["held"] | Loss
    first_session: int
    last_session: int


class FactHistory(Cell):
    user: str
    fact_id: str
    type: FactType
    spans: list[Span]


class Probe(Cell):
    """Whether a fact's probing question was answered right, from each kind of memory."""

    user: str
    fact_id: str
    own: bool
    shuffled: bool
    empty: bool


class GateScore(Record):
    gate: str
    hindsight: bool
    part: Literal["all", "before_shift", "after_shift", "demoted_domain"]
    users: int
    sessions: int
    stored: float
    f1: Estimate | None
    fnr: Estimate | None
    fpr: Estimate | None


class RetentionScore(Cell):
    hindsight: bool
    users: int
    retention: Estimate | None
    total: Tally
    probe_accuracy: dict[str, Estimate]


class Difference(Record):
    """`first` less `second`, on the users that both have."""

    measure: Literal["f1", "retention"]
    first: str
    second: str
    budget: int | None = None
    token_budget: int | None = None
    users: int
    difference: Estimate


class Component(Record):
    """What a gate, a memory system or a judge was run with."""

    name: str
    model: str | None
    library: str | None
    disabled: list[str]


class UserFailure(Record):
    """A user who has no score for something, and why."""

    user: str
    what: str
    kind: str
    message: str


class Results(Record):
    FORMAT = 2

    permem_gen_version: str
    benchmark: str
    settings: dict[str, Any]
    users: int
    components: dict[Literal["gates", "memories", "judge", "probe"], list[Component]]
    gates: list[GateScore]
    retention: list[RetentionScore]
    differences: list[Difference]
    failures: list[UserFailure]
    anomalies: dict[str, int]
    notes: list[str]
    usage: list[Usage]
    rows: dict[str, int] = {}
    """By file, how many were written. Format 1 does not say."""


ROW_FILES: dict[type[Record], str] = {
    Decision: "decisions.jsonl",
    UserRetention: "retention.jsonl",
    FactHistory: "facts.jsonl",
    Probe: "probes.jsonl",
}


def read_results(folder: Path) -> Results:
    if not (folder / SUMMARY).is_file():
        raise InputError(f"{folder} has no {SUMMARY}. Give the --out of `permem-gen gate` or `permem-gen evaluate`.")
    return read_record(folder / SUMMARY, Results)


def require_whole(results: Results, folder: Path) -> None:
    gates = [score for score in results.gates if score.part == "all" and score.gate in results.settings["gate"]]
    for name, rows in ({ROW_FILES[Decision]: sum(score.sessions for score in gates)} | results.rows).items():
        if count_records(folder / name) < rows:
            raise InputError(f"{folder / name} is missing or cut short. Run the command that wrote it again.")


def read_result_rows(folder: Path, kind: type[R]) -> Iterator[R]:
    return stream_records(folder / ROW_FILES[kind], kind)
