"""Turns what a system held, and what the judge found, into one user's rows."""

from collections import Counter, defaultdict
from itertools import groupby

from permem_gen.benchmark.schema import FactType, User
from permem_gen.scoring.lives import Lifetime
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.results import Cell, FactHistory, Loss, Span, UserRetention
from permem_gen.scoring.retention import FactOutcome
from permem_gen.scoring.traces import Trace


def retention_row(
    user: User, cell: Cell, trace: Trace, outcomes: list[tuple[Lifetime, FactOutcome]], judge: Plugin, protocol: str
) -> UserRetention:
    required: Counter[FactType] = Counter()
    kept: Counter[FactType] = Counter()
    lost: dict[FactType, Counter[Loss]] = defaultdict(Counter)
    for life, outcome in outcomes:
        required[life.fact.type] += life.weight * len(life.checks)
        kept[life.fact.type] += life.weight * sum(outcome.kept)
        lost[life.fact.type].update([state for state in outcome.states if state != "held"] * life.weight)
    return UserRetention(
        **dict(cell),
        user=user.id,
        protocol=protocol,
        judge=judge.name,
        judge_version=judge.version,
        retention=kept.total() / required.total() if required else None,
        retention_by_type={kind: kept[kind] / count for kind, count in required.items()},
        tokens_held=trace.tokens_held,
        entries_held=trace.entries_held,
        required=required.total(),
        kept=kept.total(),
        required_by_type=required,
        lost=dict(lost),
        superseded=sum(len(life.superseded) for life, _ in outcomes),
        superseded_held=sum(outcome.superseded_held for _, outcome in outcomes),
        forgotten=sum(len(life.forgotten) for life, _ in outcomes),
        forgotten_held=sum(outcome.forgotten_held for _, outcome in outcomes),
        readded_entries=trace.readded,
        ignored_deletes=trace.ignored_deletes,
    )


def history_row(user: User, cell: Cell, life: Lifetime, outcome: FactOutcome) -> FactHistory:
    spans, at = [], life.checks[0]
    for state, run in groupby(outcome.states):
        first, at = at, at + len(list(run))
        ids = user.sessions[first].session_id, user.sessions[at - 1].session_id
        spans.append(Span(state=state, first_session=ids[0], last_session=ids[1]))
    return FactHistory(**dict(cell), user=user.id, fact_id=life.fact.id, type=life.fact.type, spans=spans)
