"""Scores one user: every gate, then every memory system behind every gate under every budget."""

from collections import Counter, defaultdict
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from typing import Any, TypeVar

from permem_gen.benchmark.schema import FactType, User
from permem_gen.benchmark.selection import scored_part
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import CallFailed
from permem_gen.core.records import Record
from permem_gen.llm.client import Client, together
from permem_gen.scoring.budget import BudgetEnforcer
from permem_gen.scoring.harness import Harness, Trace
from permem_gen.scoring.judges.running import judging
from permem_gen.scoring.lives import Lifetime, lives
from permem_gen.scoring.memories.snapshots import first_appearances
from permem_gen.scoring.plugins import Plugin
from permem_gen.scoring.probes import probe, questions_by_session
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.results import Cell, Decision, FactHistory, Loss, Span, UserFailure, UserRetention
from permem_gen.scoring.retention import FactOutcome, judge_lives
from permem_gen.scoring.soft import probe_soft, stranger_vectors
from permem_gen.scoring.systems import ScoredSystems

T = TypeVar("T")


@dataclass
class Scored:
    user: User
    """With only the sessions that were scored."""
    decisions: dict[str, list[bool]] = field(default_factory=dict)
    rows: list[Record] = field(default_factory=list)
    failures: list[UserFailure] = field(default_factory=list)


async def score_user(whole: User, stranger: User | None, systems: ScoredSystems, client: Client) -> Scored:
    """`stranger` is needed only for a soft memory's control."""
    settings, systems = systems.settings, systems.for_user(whole)
    stranger = stranger and scored_part(stranger, settings.variant, settings.sessions)
    user = scored_part(whole, settings.variant, settings.sessions)
    scorer = _Scorer(user, lives(whole, len(user.sessions), settings.protocol), systems, client)
    await scorer.gates()
    for rows in await together(scorer.memory(memory, stranger) for memory in systems.memories_for(user.id)):
        scorer.scored.rows += rows
    scorer.scored.failures.sort(key=lambda gap: gap.what)
    return scorer.scored


class _Scorer:
    def __init__(self, user: User, lives: list[Lifetime], systems: ScoredSystems, client: Client) -> None:
        self.scored = Scored(user)
        self._user, self._lives, self._systems, self._client = user, lives, systems, client
        self._settings = settings = systems.settings
        by_turn = settings.granularity == "turn"
        self._harness = Harness(chats_of(user), client, embedder(settings.embedder), systems.eviction, by_turn)

    async def gates(self) -> None:
        user, gates = self._user, self._systems.gates
        labels = [session.memory_required for session in user.sessions]
        results = await together(self._attempt(f"gate {g.name}", self._harness.decide(g, labels)) for g in gates)
        for gate, decisions in zip(gates, results, strict=True):
            if decisions is not None:
                self.scored.decisions[gate.name] = decisions
                self.scored.rows += [
                    Decision(
                        user=user.id, session_id=s.session_id, gate=gate.name, store=store, hindsight=gate.hindsight
                    )
                    for s, store in zip(user.sessions, decisions, strict=True)
                ]

    async def memory(self, memory: Plugin, stranger: User | None) -> list[Record]:
        scoring = self._soft(memory, stranger) if stranger and memory.declares("soft_vectors") else self._memory(memory)
        return await self._attempt(f"memory {memory.name}", scoring) or []

    async def _soft(self, memory: Plugin, stranger: User) -> list[Record]:
        shuffled = await stranger_vectors(self._harness, memory, stranger)
        rows: list[Record] = []
        for gate, stored in self.scored.decisions.items():
            cell = Cell(memory=memory.name, gate=gate, budget=memory.declares("soft_vectors"), token_budget=None)
            rows.append(self._retention(cell, Trace(stored, BudgetEnforcer(cell.budget, None, strict=True)), []))
            rows += await probe_soft(self._harness, memory, cell, stored, self._lives, shuffled)
        return rows

    async def _memory(self, memory: Plugin) -> list[Record]:
        settings, recording = self._settings, await self._recording(memory)
        token_budgets: Sequence[int | None] = settings.token_budget or (None,)
        sweep = product(self.scored.decisions, settings.budget, token_budgets)
        cells = [Cell(memory=memory.name, gate=gate, budget=n, token_budget=tokens) for gate, n, tokens in sweep]
        runs = await together(self._attempt(_named(cell), self._trace(memory, recording, cell)) for cell in cells)
        traces = {cell: trace for cell, trace in zip(cells, runs, strict=True) if trace}
        if not traces:
            return []
        async with judging(self._systems.judge, self._client, self._harness.embedder) as judge:
            outcomes = await judge_lives(self._lives, list(traces.values()), judge, settings.protocol)
        rows: list[Record] = []
        for column, (cell, trace) in enumerate(traces.items()):
            own = [(life, by_trace[column]) for life, by_trace in zip(self._lives, outcomes, strict=True)]
            rows.append(self._retention(cell, trace, own))
            rows += [self._history(cell, life, outcome) for life, outcome in own if settings.protocol == "exact"]
            if settings.probe:
                probing = probe(self._lives, cell, trace, self._client.in_stage("probe"))
                rows += await self._attempt(f"probes of {_named(cell)}", probing) or []
        return rows

    async def _recording(self, memory: Plugin) -> list[list[str]] | None:
        """What to replay. None if the system must run live: its writes, or its search, depend on what it holds."""
        if files := self._systems.snapshots.get(memory.name):
            return first_appearances(files, self._user)
        if memory.declares("append_only") and not (self._settings.probe and memory.declares("search")):
            return await self._harness.record(memory)
        return None

    async def _trace(self, memory: Plugin, recording: list[list[str]] | None, cell: Cell) -> Trace:
        enforcer = BudgetEnforcer(cell.budget, cell.token_budget, strict=self._settings.protocol == "exact")
        trace = Trace(self.scored.decisions[cell.gate], enforcer)
        await self._harness.run(
            memory, recording, trace, questions_by_session(self._lives if self._settings.probe else [])
        )
        return trace

    async def _attempt(self, what: str, step: Coroutine[Any, Any, T]) -> T | None:
        try:
            return await step
        except CallFailed as error:
            self.scored.failures.append(UserFailure(user=self._user.id, what=what, kind=error.kind, message=str(error)))
            return None

    def _retention(self, cell: Cell, trace: Trace, outcomes: list[tuple[Lifetime, FactOutcome]]) -> UserRetention:
        required: Counter[FactType] = Counter()
        lost: dict[FactType, Counter[Loss]] = defaultdict(Counter)
        for life, outcome in outcomes:
            required[life.fact.type] += life.weight * len(life.checks)
            lost[life.fact.type].update([state for state in outcome.states if state != "held"] * life.weight)
        kept = sum(life.weight * sum(outcome.kept) for life, outcome in outcomes)
        return UserRetention(
            **dict(cell),
            user=self._user.id,
            protocol=self._settings.protocol,
            judge=self._systems.judge.name,
            retention=kept / required.total() if required else None,
            required=required.total(),
            kept=kept,
            required_by_type=required,
            lost=dict(lost),
            superseded=sum(len(life.superseded) for life, _ in outcomes),
            superseded_held=sum(outcome.superseded_held for _, outcome in outcomes),
            forgotten=sum(len(life.forgotten) for life, _ in outcomes),
            forgotten_held=sum(outcome.forgotten_held for _, outcome in outcomes),
            readded_entries=trace.enforcer.readded,
            ignored_deletes=len(trace.enforcer.ignored_deletes),
        )

    def _history(self, cell: Cell, life: Lifetime, outcome: FactOutcome) -> FactHistory:
        spans, at = [], life.checks[0]
        for state, run in groupby(outcome.states):
            first, at = at, at + len(list(run))
            ids = self._user.sessions[first].session_id, self._user.sessions[at - 1].session_id
            spans.append(Span(state=state, first_session=ids[0], last_session=ids[1]))
        return FactHistory(**dict(cell), user=self._user.id, fact_id=life.fact.id, type=life.fact.type, spans=spans)


def _named(cell: Cell) -> str:
    return f"memory {cell.memory} behind {cell.gate} at {cell.budget}"
