"""Generate benchmarks for personalised assistant memory.

What is named here is the public API, and keeps working from release to release. All else is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from permem_gen.core.environment import switch_off_telemetry
from permem_gen.core.errors import InputError, PermemError, Unfinished

if TYPE_CHECKING:
    from permem_gen.application.gate import SessionGate, load_gate
    from permem_gen.application.memory import SelectiveMemory
    from permem_gen.auditing.audit import audit
    from permem_gen.auditing.validation import validate
    from permem_gen.benchmark.dataset import Benchmark
    from permem_gen.benchmark.loading import load
    from permem_gen.benchmark.schema import Fact, Session, Turn, User
    from permem_gen.benchmark.summary import stats
    from permem_gen.generation.job import generate
    from permem_gen.generation.status import status
    from permem_gen.release.exporting import export
    from permem_gen.release.publishing import publish
    from permem_gen.report.writing import write_report
    from permem_gen.scoring.comparison import compare
    from permem_gen.scoring.job import evaluate, gate
    from permem_gen.scoring.protocol import Chat, Entry, Eviction, Gate, HindsightGate, Judge, MemorySystem, Tools
    from permem_gen.scoring.results import Results
    from permem_gen.training import rewards
    from permem_gen.training.job import train

switch_off_telemetry()

__all__ = [
    "Benchmark",
    "Chat",
    "Entry",
    "Eviction",
    "Fact",
    "Gate",
    "HindsightGate",
    "InputError",
    "Judge",
    "MemorySystem",
    "PermemError",
    "Results",
    "SelectiveMemory",
    "Session",
    "SessionGate",
    "Tools",
    "Turn",
    "Unfinished",
    "User",
    "audit",
    "compare",
    "evaluate",
    "export",
    "gate",
    "generate",
    "load",
    "load_gate",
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
    **dict.fromkeys(["Fact", "Session", "Turn", "User"], "benchmark.schema"),
    **dict.fromkeys(["Chat", "Entry", "Tools"], "scoring.protocol"),
    **dict.fromkeys(["Eviction", "Gate", "HindsightGate", "Judge", "MemorySystem"], "scoring.protocol"),
    **dict.fromkeys(["evaluate", "gate"], "scoring.job"),
    **dict.fromkeys(["SessionGate", "load_gate"], "application.gate"),
    "SelectiveMemory": "application.memory",
    "Benchmark": "benchmark.dataset",
    "Results": "scoring.results",
    "compare": "scoring.comparison",
    "audit": "auditing.audit",
    "load": "benchmark.loading",
    "export": "release.exporting",
    "publish": "release.publishing",
    "generate": "generation.job",
    "stats": "benchmark.summary",
    "status": "generation.status",
    "train": "training.job",
    "validate": "auditing.validation",
    "write_report": "report.writing",
}


def __getattr__(name: str) -> Any:
    if name == "rewards":
        return importlib.import_module("permem_gen.training.rewards")
    if name not in _HOMES:
        raise AttributeError(f"module 'permem_gen' has no attribute '{name}'")
    return getattr(importlib.import_module(f"permem_gen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
