"""Runs gates and memory systems over one user's sessions. They are handed chats, and nothing else."""

import asyncio
from collections.abc import Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import CallFailed, InputError
from permem_gen.llm.client import Client
from permem_gen.llm.settings import Role
from permem_gen.scoring.budget import BudgetEnforcer
from permem_gen.scoring.gates.baselines import Oracle
from permem_gen.scoring.memories.recorded import Recorded
from permem_gen.scoring.plugins import Plugin, Running, started, verdicts_from
from permem_gen.scoring.protocol import Chat, HeldEntry

_SEARCH_RESULTS = 10


@dataclass
class Trace:
    """What one system did behind one gate, under one budget."""

    stored: list[bool]
    enforcer: BudgetEnforcer
    found: dict[tuple[int, str], list[str]] = field(default_factory=dict)
    """What a search for a question gave, by when it was asked."""


@dataclass(frozen=True)
class Harness:
    chats: list[Chat]
    client: Client
    embedder: Embedder
    eviction: Plugin
    by_turn: bool

    async def decide(self, gate: Plugin, labels: list[bool | None]) -> list[bool]:
        async with self.start(gate, "gate") as running:
            if gate.cls is Oracle:
                if None in labels and any(label is not None for label in labels):
                    raise CallFailed("unlabelled", "a session has no label, so there is no oracle for this user.")
                if None in labels:
                    raise InputError("The gate 'oracle' needs labels, and this benchmark has none. Name other gates.")
                decisions = await running.call("decide_all", labels)
            elif gate.hindsight:
                decisions = await running.call("decide_all", list(self.chats))
            else:
                decisions = [await running.call("decide", chat) for chat in self.chats]
        return verdicts_from(gate.name, decisions, len(self.chats), "session")

    async def record(self, memory: Plugin) -> list[list[str]]:
        """What an append-only system writes for each session."""
        batches = []
        before: dict[Hashable, str] = {}
        async with self.start(memory, "memory") as running:
            await _require_empty(running)
            for chat in self.chats:
                after = await self.write(running, chat)
                if not before.items() <= after.items():
                    raise CallFailed("plugin_error", f"{memory.name} changed an entry, so it is not append_only.")
                batches.append([text for entry_id, text in after.items() if entry_id not in before])
                before = after
        return batches

    async def run(
        self, memory: Plugin, recording: list[list[str]] | None, trace: Trace, questions: Mapping[int, list[str]]
    ) -> None:
        """Fill in `trace`. `questions` are searched for after the sessions that they are listed under."""
        if recording is not None:
            replay = Running(memory, str)
            replay.instance = Recorded(batch for batch, stored in zip(recording, trace.stored, strict=True) if stored)
            return await self._run(replay, trace, questions)
        async with self.start(memory, "memory") as running:
            await _require_empty(running)
            return await self._run(running, trace, questions)

    def start(self, plugin: Plugin, role: Role) -> AbstractAsyncContextManager[Running]:
        # The place names no gate or budget, so the journal shares the calls that repeat between them.
        return started(plugin, self.client.playing(role).in_stage(role).at(plugin.cls.__name__), self.embedder)

    async def write(self, memory: Running, chat: Chat) -> dict[Hashable, str]:
        await self.hand_over(memory, chat)
        return await listed(memory, "entries")

    async def hand_over(self, memory: Running, chat: Chat) -> None:
        """Write one session, and wait for it."""
        in_parts = self.by_turn and not isinstance(memory.instance, Recorded)
        for part in chat.exchanges() if in_parts else [chat]:
            await memory.call("write", part)
            if memory.has("wait"):
                await memory.call("wait")

    async def _run(self, memory: Running, trace: Trace, questions: Mapping[int, list[str]]) -> None:
        enforcer = trace.enforcer
        async with self.start(self.eviction, "memory") as policy:
            for now, chat in enumerate(self.chats):
                if trace.stored[now]:
                    enforcer.observe(await self.write(memory, chat), chat, now)
                if enforcer.over_budget:
                    order = await policy.call("order", list(enforcer.held.values()))
                    if not isinstance(order, list) or not all(isinstance(entry, HeldEntry) for entry in order):
                        raise CallFailed("plugin_error", f"{policy.name}.order must return the entries it is given.")
                    await memory.call("delete", enforcer.evict(order, now))
                for question in questions.get(now, []):
                    trace.found[now, question] = await self._search(memory, question, enforcer)
                await asyncio.sleep(0)  # lets Ctrl-C and the progress line through

    async def _search(self, memory: Running, question: str, enforcer: BudgetEnforcer) -> list[str]:
        if memory.has("search"):
            # Only ids are taken from the system, so a search cannot bring back what the budget has no room for.
            ids = await listed(memory, "search", question, _SEARCH_RESULTS)
            return [enforcer.held[entry_id].text for entry_id in ids if entry_id in enforcer.held][:_SEARCH_RESULTS]
        texts = [entry.text for entry in enforcer.held.values()]
        return [
            texts[index] for index in await asyncio.to_thread(self.embedder.nearest, question, texts, _SEARCH_RESULTS)
        ]


async def listed(memory: Running, method: str, *arguments: Any) -> dict[Hashable, str]:
    given = await memory.call(method, *arguments)
    try:
        entries = dict(given)
        plain = isinstance(given, Mapping) or not isinstance(next(iter(given), ()), Mapping | str)
        if plain and set(map(type, entries.values())) <= {str}:
            return entries
    except (TypeError, ValueError):
        pass
    raise CallFailed("plugin_error", f"{memory.name}.{method} must return (id, text) pairs, the text a string.")


async def _require_empty(memory: Running) -> None:
    if await listed(memory, "entries"):
        raise CallFailed(
            "plugin_error",
            f"{memory.name} holds entries before its first write, so it keeps state between runs. "
            "Keep entries on the instance, or under tools.namespace.",
        )
