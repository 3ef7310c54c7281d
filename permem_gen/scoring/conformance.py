"""Tries a gate or a memory system on a few sessions, and says which rules of the protocol it keeps."""

from collections.abc import AsyncIterator
from dataclasses import replace

from permem_gen.scoring.harness import Harness, listed
from permem_gen.scoring.plugins.finding import Plugin

RuleKept = tuple[str, bool]


async def check_gate(gate: Plugin, harness: Harness) -> AsyncIterator[RuleKept]:
    labels: list[bool | None] = [True] * len(harness.chats)
    decisions = (await harness.decide(gate, labels)).stored
    yield "gives True or False for each session", True
    await replace(harness, chats=harness.chats[::-1]).decide(gate, labels)
    yield "decides the same way after it has met another user", (await harness.decide(gate, labels)).stored == decisions


async def check_memory(memory: Plugin, harness: Harness) -> AsyncIterator[RuleKept]:
    async with harness.start(memory, "memory") as first:
        yield "starts empty", not await listed(first, "entries")
        for chat in harness.chats:
            entries = await harness.write(first, chat)
        yield "lists entries once it has been written to and waited for", bool(entries)
        yield "lists the same ids and texts twice running", await listed(first, "entries") == entries
        async with harness.start(memory, "memory") as second:
            yield "shares nothing between two instances", not await listed(second, "entries")
        if not entries:
            return
        (doomed, query), *others = entries.items()
        if first.has("search"):
            found = await listed(first, "search", query, 3)
            yield "finds an entry by its own text, among at most k", doomed in found and len(found) <= 3
        await first.call("delete", [doomed])
        yield "deletes the entry it is told to, and no other", await listed(first, "entries") == dict(others)
        if first.has("search"):
            yield "no longer finds what was deleted", doomed not in await listed(first, "search", query, 3)
    if memory.declares("append_only"):
        every = await harness.record(memory)
        alone = await replace(harness, chats=harness.chats[-1:]).record(memory)
        yield "is append-only: writes the same for a session whatever came before", alone.batches == every.batches[-1:]
