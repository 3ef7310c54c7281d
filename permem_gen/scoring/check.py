"""Runs the conformance check, in a scratch folder."""

import tempfile
from pathlib import Path
from typing import Any

from permem_gen.benchmark.loading import load
from permem_gen.core.errors import CallFailed, InputError
from permem_gen.jobs.engine import LocalEngine
from permem_gen.jobs.job import Job
from permem_gen.jobs.progress import Outlook
from permem_gen.scoring.conformance import RuleKept, check_gate, check_memory
from permem_gen.scoring.harness import Harness
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.settings import score_settings, scoring_prompts
from permem_gen.scoring.systems import find_systems

_SESSIONS = 4


def check(*, config: Path | None = None, **flags: Any) -> dict[str, list[RuleKept]]:
    settings = score_settings(config, flags)
    named = settings.model_fields_set & {"gate", "memory"}
    systems = find_systems(settings, with_memories="memory" in named)
    if not named or systems.snapshots:
        raise InputError("Name a class to check, with --gate or --memory.")
    if unfit := systems.soft + systems.trained:
        raise InputError(f"{unfit[0].name} cannot be checked here. Score it with `permem-gen evaluate`.")
    chats = chats_of(next(iter(load("sample"))))[:_SESSIONS]
    checks = [(gate, check_gate) for gate in systems.gates if "gate" in named]
    findings: dict[str, list[RuleKept]] = {}

    async def run(engine: LocalEngine) -> None:
        harness = Harness(chats, engine.client("check"), systems.launcher, systems.eviction, by_turn=False)
        for plugin, rules in [*checks, *((memory, check_memory) for memory in systems.memories)]:
            found = findings[plugin.name] = []
            try:
                async for finding in rules(plugin, harness):
                    found.append(finding)
            except CallFailed as error:
                found.append((str(error), False))

    with tempfile.TemporaryDirectory() as folder:
        job = Job(folder, settings, [], scoring_prompts(settings), progress=False)
        systems.refuse_small_models(job.role_models)
        job.run_here(run, lambda: Outlook("checking"))
    return findings
