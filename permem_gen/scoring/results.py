"""A results folder: rows as JSONL, and their summary in `results.json`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from permem_gen.benchmark.schema import FactType
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError, suggestion
from permem_gen.core.files import count_records, read_record, stream_records
from permem_gen.core.records import Record
from permem_gen.core.statistics import Estimate
from permem_gen.llm.usage import Usage

if TYPE_CHECKING:
    import polars as pl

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
    budget: int | None
    """In entries. None is no limit."""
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
    judge_version: str | None = None
    retention_by_type: dict[FactType, float] = {}
    tokens_held: float | None = None
    """The mean after each session. Format 1 does not say."""
    entries_held: float | None = None


class HeldAtEnd(Cell):
    user: str
    entries: list[str]


class Span(Record):
    state: Literal["held"] | Loss
    first_session: int
    last_session: int


class FactHistory(Cell):
    FORMAT = 2

    user: str
    fact_id: str
    type: FactType
    spans: list[Span]


class Probe(Cell):
    """Whether a fact's probing question was answered right, from each kind of memory."""

    FORMAT = 2

    user: str
    fact_id: str
    own: bool
    shuffled: bool
    empty: bool
    full_history: bool | None = None
    """None if it was not asked for, or is too long for the model."""
    bm25: bool | None = None
    question: str | None = None
    expected: str | None = None
    answers: dict[str, str] = {}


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
    by_type: dict[FactType, Estimate] = {}
    tokens_held: float | None = None
    entries_held: float | None = None


class TokenCurve(Record):
    """Retention against tokens, as one number."""

    memory: str
    gate: str
    budget: int | None
    token_budgets: list[int]
    users: int
    area: Estimate
    """Under the curve on a logarithmic axis, as a share of the most that it could be."""


class SystemCost(Record):
    """What one gate, or one memory system in one cell, would take if it were run alone. None is unknown."""

    system: str
    cell: Cell | None
    calls: int | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    texts_embedded: int
    """Through its endpoint."""
    write_seconds: float | None
    """For a session."""
    search_seconds: float | None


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
    measured_error: str | None = None


class UserFailure(Record):
    """A user who has no score for something, and why."""

    user: str
    what: str
    kind: str
    message: str


class Results(Record):
    """What `gate` and `evaluate` return: the summary of a results folder."""

    FORMAT = 2

    permem_gen_version: str
    benchmark: str
    """The name of the benchmark."""
    settings: dict[str, Any]
    """Those of the job."""
    users: int
    """How many were scored."""
    components: dict[Literal["gates", "memories", "judge", "probe"], list[Component]]
    """The model and the library that each part ran with."""
    gates: list[GateScore]
    """Each gate's F1, FNR and FPR."""
    retention: list[RetentionScore]
    """A score for each memory system, gate and budget."""
    differences: list[Difference]
    """The paired difference between every two."""
    failures: list[UserFailure]
    """The scores that are missing, and why."""
    anomalies: dict[str, int]
    """What was odd in the data, with counts."""
    notes: list[str]
    """Cautions to read with the scores."""
    usage: list[Usage]
    """The calls, tokens and dollars that the job spent."""
    rows: dict[str, int] = {}
    """By file, how many were written. Format 1 does not say."""
    curves: list[TokenCurve] = []
    """The area under each curve of retention against tokens."""
    costs: list[SystemCost] = []
    """What each system would take if it ran alone."""
    unmetered: list[str] = []
    """The plugins that made no call through the job, and may have made their own."""

    @classmethod
    def load(cls, folder: PathLike) -> "Results":
        """Those that `gate` or `evaluate` wrote to this folder."""
        if not ((path := typed_path(folder)) / SUMMARY).is_file():
            raise InputError(f"{path} has no {SUMMARY}. Give the --out of `permem-gen gate` or `permem-gen evaluate`.")
        return read_record(path / SUMMARY, cls)

    def frame(self, table: Literal["retention", "gates", "curves"] = "retention") -> "pl.DataFrame":
        """One row for each score. An estimate `x` has the columns `x`, `x_low` and `x_high`."""
        import polars as pl

        tables: dict[str, Sequence[Record]] = {"retention": self.retention, "gates": self.gates, "curves": self.curves}
        if table not in tables:
            raise InputError(f"There is no table '{table}'. {suggestion(str(table), tables)}")
        rows = [dict(_columns(dict(score))) for score in tables[table]]
        for row, score in zip(rows, tables[table], strict=True):
            if isinstance(score, RetentionScore) and (cost := self.cost_of(score)):
                row |= cost.model_dump(exclude={"system", "cell"})
        return pl.DataFrame(rows, infer_schema_length=None)

    def cost_of(self, cell: Cell) -> SystemCost | None:
        return next((cost for cost in self.costs if cost.cell == cell.cell), None)


def _columns(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Estimate):
            yield from zip([prefix + name + end for end in ("", "_low", "_high")], dict(value).values(), strict=True)
        elif isinstance(value, dict):
            yield from _columns(value, "probe_" if name == "probe_accuracy" else "")
        elif not isinstance(value, Tally):
            yield name, value


def budget_text(cell: Cell | Difference) -> str:
    limits = [
        f"{cell.budget:,} entries" if cell.budget else "",
        f"{cell.token_budget:,} tokens" if cell.token_budget else "",
    ]
    return ", ".join(filter(None, limits)) or "no limit"


ROW_FILES: dict[type[Record], str] = {
    Decision: "decisions.jsonl",
    UserRetention: "retention.jsonl",
    FactHistory: "facts.jsonl",
    HeldAtEnd: "entries.jsonl",
    Probe: "probes.jsonl",
}


def require_whole(results: Results, folder: Path) -> None:
    gates = [score for score in results.gates if score.part == "all" and score.gate in results.settings["gate"]]
    for name, rows in ({ROW_FILES[Decision]: sum(score.sessions for score in gates)} | results.rows).items():
        if count_records(folder / name) < rows:
            raise InputError(f"{folder / name} is missing or cut short. Run the command that wrote it again.")


def read_result_rows(folder: Path, kind: type[R]) -> Iterator[R]:
    return stream_records(folder / ROW_FILES[kind], kind)
