"""Runs gates and memory systems over one user's sessions. They are handed chats, and nothing else."""

import asyncio
from collections import Counter
from collections.abc import Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from permem_gen.core.errors import CallFailed, InputError
from permem_gen.llm.client import Client
from permem_gen.llm.settings import Role
from permem_gen.scoring.budget import BudgetEnforcer
from permem_gen.scoring.gates.baselines import Oracle
from permem_gen.scoring.memories.recorded import Recorded
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.plugins.metering import SystemMeter
from permem_gen.scoring.plugins.running import Launcher, Running, verdicts_from
from permem_gen.scoring.protocol import Chat, HeldEntry
from permem_gen.scoring.traces import Conditions, Decisions, Recording, Trace

_LOOKS_FOR_A_LATE_WRITE = 8
_SECONDS_BETWEEN_LOOKS = 0.25


@dataclass(frozen=True)
class Harness:
    chats: list[Chat]
    client: Client
    launcher: Launcher
    eviction: Plugin
    by_turn: bool

    async def decide(self, gate: Plugin, labels: list[bool | None]) -> Decisions:
        async with self.start(gate, "gate") as running:
            if gate.cls is Oracle:
                if None in labels and any(label is not None for label in labels):
                    raise CallFailed("unlabelled", "a session has no label, so there is no oracle for this user.")
                if None in labels:
                    raise InputError("The gate 'oracle' needs labels, and this benchmark has none. Name other gates.")
                decisions = await running.call("decide_all", labels)
            elif gate.decides_all:
                decisions = await running.call("decide_all", list(self.chats))
            else:
                decisions = [await running.call("decide", chat) for chat in self.chats]
        running.meter.end_step("other")
        stored = verdicts_from(gate.name, decisions, len(self.chats), "session")
        return Decisions(stored=stored, steps=running.meter.steps)

    async def record(self, memory: Plugin) -> Recording:
        batches, late = [], False
        before: dict[Hashable, str] = {}
        async with self.start(memory, "memory") as running:
            await _require_empty(running)
            for now, chat in enumerate(self.chats):
                after = await self.write(running, chat)
                late = await _lists_late(memory, running, after) if now == 0 else late
                if not before.items() <= after.items():
                    raise CallFailed("plugin_error", f"{memory.name} changed an entry, so it is not append_only.")
                batches.append([text for entry_id, text in after.items() if entry_id not in before])
                before = after
        running.meter.end_step("other")
        return Recording(batches=batches, steps=running.meter.steps, lists_late=late)

    async def run(self, memory: Plugin, conditions: Conditions) -> Trace:
        budgets = {"budget": conditions.budget, "token_budget": conditions.token_budget}
        async with self.start(memory, "memory", None, **budgets) as running:
            await _require_empty(running)
            trace = await self._run(memory, running, conditions)
        running.meter.end_step("other")
        return trace.model_copy(update={"steps": running.meter.steps})

    async def replay(self, memory: Plugin, recording: Recording, conditions: Conditions) -> Trace:
        plugin = Plugin(memory.name, Recorded)
        running = Running(plugin, SystemMeter(self.client.gateway), self.launcher.timeout)
        running.instance = Recorded(b for b, stored in zip(recording.batches, conditions.stored, strict=True) if stored)
        trace = await self._run(plugin, running, conditions)
        stored = iter(conditions.stored)
        own = [step for step in recording.steps if step.kind != "write" or next(stored)]
        steps = own + [step for step in running.meter.steps if step.kind != "write"]
        return trace.model_copy(update={"steps": steps, "lists_late": recording.lists_late})

    def start(
        self, plugin: Plugin, role: Role, meter: SystemMeter | None = None, **budgets: int | None
    ) -> AbstractAsyncContextManager[Running]:
        # The place names no gate or budget, so the journal shares the calls that repeat between them.
        client = self.client.playing(role).in_stage(role).at(plugin.cls.__name__)
        return self.launcher.start(plugin, client, meter or SystemMeter(client.gateway), **budgets)

    async def write(self, memory: Running, chat: Chat) -> dict[Hashable, str]:
        await self.hand_over(memory, chat)
        return await listed(memory, "entries")

    async def hand_over(self, memory: Running, chat: Chat) -> None:
        """Write one session, and wait for it."""
        memory.meter.end_step("other")
        in_parts = self.by_turn and not isinstance(memory.instance, Recorded)
        for part in chat.exchanges() if in_parts else [chat]:
            await memory.call("write", part)
            if memory.has("wait"):
                await memory.call("wait")
        memory.meter.end_step("write")

    async def _run(self, plugin: Plugin, memory: Running, conditions: Conditions) -> Trace:
        enforcer = BudgetEnforcer(conditions.budget, conditions.token_budget, strict=conditions.strict)
        found: dict[int, dict[str, list[str]]] = {}
        late, tokens, entries = None, 0, 0
        async with self.start(self.eviction, "memory", memory.meter) as policy:
            for now, chat in enumerate(self.chats):
                if conditions.stored[now]:
                    enforcer.observe(written := await self.write(memory, chat), chat, now)
                    late = await _lists_late(plugin, memory, written) if late is None else late
                if enforcer.over_budget:
                    order = await policy.call("order", list(enforcer.held.values()))
                    if not isinstance(order, list) or not all(isinstance(entry, HeldEntry) for entry in order):
                        raise CallFailed("plugin_error", f"{policy.name}.order must return the entries it is given.")
                    await memory.call("delete", enforcer.evict(order, now))
                for question in conditions.questions.get(now, []):
                    memory.meter.end_step("other")
                    texts = await self._search(memory, question, enforcer, conditions.retrieve)
                    found.setdefault(now, {})[question] = texts
                    memory.meter.end_step("search" if memory.has("search") else "other")
                tokens, entries = tokens + enforcer.tokens, entries + len(enforcer.held)
                await asyncio.sleep(0)  # lets Ctrl-C and the progress line through
        return Trace(
            stored=conditions.stored,
            spans=enforcer.spans,
            found=found,
            tokens_held=tokens / max(1, len(self.chats)),
            entries_held=entries / max(1, len(self.chats)),
            readded=enforcer.readded,
            ignored_deletes=len(enforcer.ignored_deletes),
            lists_late=bool(late),
        )

    async def _search(self, memory: Running, question: str, enforcer: BudgetEnforcer, count: int) -> list[str]:
        if memory.has("search"):
            # Only ids are taken from the system, so a search cannot bring back what the budget has no room for.
            ids = await listed(memory, "search", question, count)
            return [enforcer.held[entry_id].text for entry_id in ids if entry_id in enforcer.held][:count]
        texts = [entry.text for entry in enforcer.held.values()]
        nearest = await asyncio.to_thread(self.launcher.embedder.nearest, question, texts, count)
        return [texts[index] for index in nearest]


async def listed(memory: Running, method: str, *arguments: Any) -> dict[Hashable, str]:
    given = await memory.call(method, *arguments)
    try:
        entries = dict(given)
        plain = isinstance(given, Mapping) or not isinstance(next(iter(given), ()), Mapping | str)
        if plain and set(map(type, entries.values())) <= {str}:
            if method == "entries" and len(entries) < len(given):
                [(repeated, _)] = Counter(entry_id for entry_id, _ in given).most_common(1)
                problem = f"lists the id {repeated!r:.60} more than once. Give each entry its own."
                raise CallFailed("plugin_error", f"{memory.name}.entries {problem}")
            return entries
    except (TypeError, ValueError):
        pass
    raise CallFailed("plugin_error", f"{memory.name}.{method} must return (id, text) pairs, the text a string.")


async def _lists_late(plugin: Plugin, memory: Running, after_first_write: dict[Hashable, str]) -> bool:
    """Whether entries turn up by themselves, soon after a first write that seemed to give none."""
    if not (after_first_write or plugin.built_in or memory.has("wait")):
        for _ in range(_LOOKS_FOR_A_LATE_WRITE):
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if await listed(memory, "entries"):
                return True
    return False


async def _require_empty(memory: Running) -> None:
    if await listed(memory, "entries"):
        raise CallFailed(
            "plugin_error",
            f"{memory.name} holds entries before its first write, so it keeps state between runs. "
            "Keep entries on the instance, or under tools.namespace.",
        )
