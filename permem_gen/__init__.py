"""Generate benchmarks for personalised assistant memory.

What is named here is the public API, and keeps working from release to release. All else is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from permem_gen import telemetry
from permem_gen.errors import InputError, PermemError, Unfinished

if TYPE_CHECKING:
    from permem_gen.bench.protocol import Chat, Entry, Tools
    from permem_gen.learn import rewards
    from permem_gen.quality.audit import audit
    from permem_gen.quality.validation import validate
    from permem_gen.release.formats import export
    from permem_gen.release.publishing import publish
    from permem_gen.report.statistics import stats
    from permem_gen.runs.evaluation import evaluate, gate
    from permem_gen.runs.generation import generate
    from permem_gen.runs.reporting import write_report
    from permem_gen.runs.status import status
    from permem_gen.runs.training import train
    from permem_gen.schema import Fact, Session, Turn, User
    from permem_gen.store.benchmark import Benchmark
    from permem_gen.store.sources import load

telemetry.switch_off()

__all__ = [
    "Benchmark",
    "Chat",
    "Entry",
    "Fact",
    "InputError",
    "PermemError",
    "Session",
    "Tools",
    "Turn",
    "Unfinished",
    "User",
    "audit",
    "evaluate",
    "export",
    "gate",
    "generate",
    "load",
    "publish",
    "rewards",
    "stats",
    "status",
    "train",
    "validate",
    "write_report",
]

# Imported on first use, so that `--help` and light commands start at once.
_HOMES = {
    **dict.fromkeys(["Fact", "Session", "Turn", "User"], "schema"),
    **dict.fromkeys(["Chat", "Entry", "Tools"], "bench.protocol"),
    **dict.fromkeys(["evaluate", "gate"], "runs.evaluation"),
    "Benchmark": "store.benchmark",
    "audit": "quality.audit",
    "load": "store.sources",
    "export": "release.formats",
    "publish": "release.publishing",
    "generate": "runs.generation",
    "stats": "report.statistics",
    "status": "runs.status",
    "train": "runs.training",
    "validate": "quality.validation",
    "write_report": "runs.reporting",
}


def __getattr__(name: str) -> Any:
    if name == "rewards":
        return importlib.import_module("permem_gen.learn.rewards")
    if name not in _HOMES:
        raise AttributeError(f"module 'permem_gen' has no attribute '{name}'")
    return getattr(importlib.import_module(f"permem_gen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
