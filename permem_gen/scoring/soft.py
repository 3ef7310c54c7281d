"""Scores a memory that holds vectors, and no entries to judge, by which of four answers it finds likeliest."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from permem_gen.benchmark.schema import Fact, User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.seeds import dice
from permem_gen.core.words import words
from permem_gen.scoring.harness import Harness
from permem_gen.scoring.lives import Lifetime
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.probes import askable
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.results import Cell, Probe

OPTIONS = 4


async def stranger_vectors(harness: Harness, memory: Plugin, stranger: User) -> Any:
    """The shuffled control. The calls are made in the stranger's name, so that their own score shares them."""
    own = replace(harness, client=replace(harness.client, user=stranger.id))
    async with own.start(memory, "memory") as running:
        for chat in chats_of(stranger):
            await own.hand_over(running, chat)
        return await running.call("vectors")


async def probe_soft(
    harness: Harness, memory: Plugin, cell: Cell, stored: list[bool], lives: list[Lifetime], shuffled: Any
) -> list[Probe]:
    """Each fact is probed once, in the last session that needs it. Too few different answers give no probes."""
    asked, rows = askable(lives), []
    if len({tuple(words(life.fact.answer)) for life in asked}) < OPTIONS:
        return []
    due = defaultdict(list)
    for life in asked:
        due[life.checks[-1]].append(
            (life.fact, _options(life.fact, [other.fact for other in asked], harness.launcher.embedder))
        )
    async with harness.start(memory, "memory") as running:
        for now, chat in enumerate(harness.chats):
            if stored[now]:
                await harness.hand_over(running, chat)
            for fact, options in due[now]:
                controls = {"own": await running.call("vectors"), "shuffled": shuffled, "empty": None}
                right = {
                    name: options[await running.call("choose", vectors, fact.probing_question, options)] == fact.answer
                    for name, vectors in controls.items()
                }
                rows.append(Probe(**dict(cell), user=harness.client.user, fact_id=fact.id, **right))
    return rows


def _options(fact: Fact, facts: list[Fact], embedder: Embedder) -> list[str]:
    """The wrong ones are the user's other answers that are most like the right one, so that its kind is no clue."""
    others = {tuple(words(other.answer)): other.answer for other in facts}
    del others[tuple(words(fact.answer))]
    wrong = list(others.values())
    options = [fact.answer, *(wrong[index] for index in embedder.nearest(fact.answer, wrong, OPTIONS - 1))]
    return dice(fact.id).sample(options, OPTIONS)
