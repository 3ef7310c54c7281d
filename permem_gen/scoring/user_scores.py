"""Scores one user: every gate, then every memory system behind every gate under every budget."""

from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, TypeVar

from permem_gen.benchmark.fingerprint import fingerprint
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.selection import scored_part
from permem_gen.core.errors import CallFailed
from permem_gen.core.records import Record
from permem_gen.llm.client import Client, together
from permem_gen.llm.settings import Role
from permem_gen.scoring.harness import Harness
from permem_gen.scoring.judges.running import judging
from permem_gen.scoring.kept import KeptWork
from permem_gen.scoring.lives import lives
from permem_gen.scoring.memories.snapshots import first_appearances
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.plugins.metering import Step
from permem_gen.scoring.probes import Prober, questions_by_session
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.results import (
    Cell,
    Decision,
    FactHistory,
    HeldAtEnd,
    Probe,
    UserFailure,
    UserRetention,
    budget_text,
)
from permem_gen.scoring.retention import judge_lives
from permem_gen.scoring.soft import probe_soft, stranger_vectors
from permem_gen.scoring.systems import ScoredSystems
from permem_gen.scoring.traces import Conditions, Decisions, Recording, Trace, Work
from permem_gen.scoring.user_rows import history_row, retention_row

T = TypeVar("T")


@dataclass
class Scored:
    user: User
    """With only the sessions that were scored."""
    decisions: dict[str, list[bool]] = field(default_factory=dict)
    rows: list[Record] = field(default_factory=list)
    failures: list[UserFailure] = field(default_factory=list)
    steps: dict[str | Cell, list[Step]] = field(default_factory=dict)
    """By a gate's name, or a memory system's cell."""
    lists_late: set[str] = field(default_factory=set)


class _Rows(Work):
    retention: list[UserRetention] = []
    histories: list[FactHistory] = []
    probes: list[Probe] = []


async def score_user(whole: User, stranger: User | None, systems: ScoredSystems, client: Client) -> Scored:
    """`stranger` is needed only for a soft memory's control."""
    settings, systems = systems.settings, systems.for_user(whole)
    stranger = stranger and scored_part(stranger, settings.variant, settings.sessions)
    scorer = _Scorer(whole, systems, client)
    await scorer.gates()
    for rows in await together(scorer.memory(memory, stranger) for memory in systems.memories_for(whole.id)):
        scorer.scored.rows += rows
    scorer.scored.failures.sort(key=lambda gap: gap.what)
    return scorer.scored


class _Scorer:
    def __init__(self, whole: User, systems: ScoredSystems, client: Client) -> None:
        self._systems, self._client = systems, client
        self._settings = settings = systems.settings
        self._user = user = scored_part(whole, settings.variant, settings.sessions)
        self._lives = lives(whole, len(user.sessions), settings.protocol)
        self._kept = KeptWork(whole, settings, client)
        by_turn = settings.granularity == "turn"
        self._harness = Harness(chats_of(user), client, systems.launcher, systems.eviction, by_turn)
        self._prober = Prober(self._lives, self._harness.chats, settings, client.in_stage("probe"))
        self.scored = Scored(user)

    async def gates(self) -> None:
        user, gates = self._user, self._systems.gates
        labels = [session.memory_required for session in user.sessions]

        def decide(gate: Plugin) -> Coroutine[Any, Any, Decisions]:
            return self._kept.slot(Decisions, [gate], "gate").once(partial(self._harness.decide, gate, labels))

        results = await together(self._attempt(f"gate {gate.name}", decide(gate)) for gate in gates)
        for gate, decisions in zip(gates, results, strict=True):
            if decisions:
                self.scored.decisions[gate.name], self.scored.steps[gate.name] = decisions.stored, decisions.steps
                self.scored.rows += [
                    Decision(
                        user=user.id, session_id=s.session_id, gate=gate.name, store=store, hindsight=gate.hindsight
                    )
                    for s, store in zip(user.sessions, decisions.stored, strict=True)
                ]

    async def memory(self, memory: Plugin, stranger: User | None) -> list[Record]:
        scoring = self._soft(memory, stranger) if stranger and memory.declares("soft_vectors") else self._memory(memory)
        return await self._attempt(f"memory {memory.name}", scoring) or []

    async def _soft(self, memory: Plugin, stranger: User) -> list[Record]:
        shuffled = None
        rows: list[Record] = []
        for gate, stored in self.scored.decisions.items():
            cell = Cell(memory=memory.name, gate=gate, budget=memory.declares("soft_vectors"), token_budget=None)
            slot = self._kept.slot(_Rows, [memory], "memory", cell, stored, fingerprint([stranger]), needs=["memory"])
            if not (probed := slot.recall()):
                shuffled = await stranger_vectors(self._harness, memory, stranger) if shuffled is None else shuffled
                probes = await probe_soft(self._harness, memory, cell, stored, self._lives, shuffled)
                probed = slot.keep(_Rows(probes=probes))
            judge, protocol = self._systems.judge, self._settings.protocol
            rows += [retention_row(self._user, cell, Trace(stored=stored), [], judge, protocol), *probed.probes]
        return rows

    async def _memory(self, memory: Plugin) -> list[Record]:
        settings, recording = self._settings, await self._recording(memory)
        token_budgets: Sequence[int | None] = settings.token_budget or (None,)
        sweep = product(self.scored.decisions, settings.budget, token_budgets)
        cells = [Cell(memory=memory.name, gate=gate, budget=n, token_budget=tokens) for gate, n, tokens in sweep]
        runs = await together(self._attempt(_named(cell), self._trace(memory, recording, cell)) for cell in cells)
        traces = {cell: trace for cell, trace in zip(cells, runs, strict=True) if trace}
        rows: list[Record] = []
        for (cell, trace), judged in zip(traces.items(), await self._judged(traces), strict=True):
            held = [span.text for span in trace.spans if span.end is None]
            rows += [*judged.retention, *judged.histories, HeldAtEnd(**dict(cell), user=self._user.id, entries=held)]
            self.scored.steps[cell] = trace.steps
            if trace.lists_late:
                self.scored.lists_late.add(memory.name)
            if settings.probe:
                rows += await self._attempt(f"probes of {_named(cell)}", self._prober.probe(cell, trace)) or []
        return rows

    async def _recording(self, memory: Plugin) -> Recording | None:
        """What to replay. None if the system must run live: its writes, or its search, depend on what it holds."""
        if files := self._systems.snapshots.get(memory.name):
            return Recording(batches=first_appearances(files, self._user))
        if memory.declares("append_only") and not (self._settings.probe and memory.declares("search")):
            return await self._kept.slot(Recording, [memory], "memory").once(partial(self._harness.record, memory))
        return None

    async def _trace(self, memory: Plugin, recording: Recording | None, cell: Cell) -> Trace:
        settings, eviction = self._settings, self._systems.eviction
        conditions = Conditions(
            stored=self.scored.decisions[cell.gate],
            budget=cell.budget,
            token_budget=cell.token_budget,
            strict=settings.protocol == "exact",
            questions=questions_by_session(self._lives if settings.probe else []),
            retrieve=settings.retrieve if settings.probe else 0,
        )
        if recording and eviction.built_in:
            return await self._harness.replay(memory, recording, conditions)  # quicker than keeping it
        run = partial(self._harness.replay, memory, recording) if recording else partial(self._harness.run, memory)
        slot = self._kept.slot(Trace, [memory, eviction], "memory", conditions, recording)
        return await slot.once(partial(run, conditions))

    async def _judged(self, traces: dict[Cell, Trace]) -> list[_Rows]:
        """Those that are new are judged together, since they share most of their entries."""
        judge, protocol = self._systems.judge, self._settings.protocol
        needs: list[Role] = [] if judge.built_in else ["judge"]
        slots = {
            cell: self._kept.slot(_Rows, [judge], "judge", cell, judge.name, trace.outcome(), needs=needs)
            for cell, trace in traces.items()
        }
        rows = {cell: kept for cell, slot in slots.items() if (kept := slot.recall())}
        if new := [cell for cell in traces if cell not in rows]:
            async with judging(judge, self._client, self._harness.launcher) as running:
                outcomes = await judge_lives(self._lives, [traces[cell] for cell in new], running, protocol)
            for column, cell in enumerate(new):
                own = [(life, by_trace[column]) for life, by_trace in zip(self._lives, outcomes, strict=True)]
                retention = retention_row(self._user, cell, traces[cell], own, judge, protocol)
                histories = [history_row(self._user, cell, *each) for each in own if protocol == "exact"]
                rows[cell] = slots[cell].keep(_Rows(retention=[retention], histories=histories))
        return [rows[cell] for cell in traces]

    async def _attempt(self, what: str, step: Coroutine[Any, Any, T]) -> T | None:
        try:
            return await step
        except CallFailed as error:
            self.scored.failures.append(UserFailure(user=self._user.id, what=what, kind=error.kind, message=str(error)))
            return None


def _named(cell: Cell) -> str:
    return f"memory {cell.memory} behind {cell.gate} at {budget_text(cell)}"
