"""Runs the conformance check, in a scratch folder."""

import tempfile
from pathlib import Path
from typing import Any

from permem_gen.benchmark.loading import load
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import CallFailed, InputError
from permem_gen.jobs.folder import calling
from permem_gen.jobs.loop import run_to_end
from permem_gen.llm.model import RoleModels
from permem_gen.scoring.conformance import Finding, check_gate, check_memory
from permem_gen.scoring.harness import Harness
from permem_gen.scoring.lineup import line_up
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.settings import score_settings, scoring_prompts

_SESSIONS = 4


def check(*, config: Path | None = None, **flags: Any) -> dict[str, list[Finding]]:
    settings = score_settings(config, flags)
    named = settings.model_fields_set & {"gate", "memory"}
    lineup = line_up(settings, with_memories="memory" in named)
    if not named or lineup.snapshots:
        raise InputError("Name a class to check, with --gate or --memory.")
    if unfit := lineup.soft + lineup.trained:
        raise InputError(f"{unfit[0].name} cannot be checked here. Score it with `permem-gen evaluate`.")
    role_models = RoleModels(settings, [])
    lineup.refuse_small_models(role_models)
    chats = chats_of(next(iter(load("sample"))))[:_SESSIONS]
    checks = [(gate, check_gate) for gate in lineup.gates if "gate" in named]
    findings: dict[str, list[Finding]] = {}

    async def run(folder: Path) -> None:
        async with calling(folder, settings, role_models, scoring_prompts(settings), None) as client_for:
            harness = Harness(chats, client_for("check"), embedder(settings.embedder), lineup.eviction, by_turn=False)
            for plugin, rules in [*checks, *((memory, check_memory) for memory in lineup.memories)]:
                found = findings[plugin.name] = []
                try:
                    async for finding in rules(plugin, harness):
                        found.append(finding)
                except CallFailed as error:
                    found.append((str(error), False))

    with tempfile.TemporaryDirectory() as folder:
        run_to_end(run(Path(folder)))
    return findings
