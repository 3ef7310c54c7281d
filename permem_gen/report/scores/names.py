"""Tells apart systems that have one name in several folders, such as `greedy` on two models."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from permem_gen.report.scores.folders import ResultsFolder
from permem_gen.scoring.results import Component

_BUILT_IN = (None, None)
_Traits = dict[object, object]
"""What is known of a system. Two are the same if they agree on all that is known of both."""


def with_distinct_names(folders: Sequence[ResultsFolder]) -> list[ResultsFolder]:
    """Gates come first, since a memory system is known by its scores behind each."""
    gated = [replace(own, gate_names=names) for own, names in zip(folders, _names(folders, _gates), strict=True)]
    return [replace(own, memory_names=names) for own, names in zip(gated, _names(gated, _memories), strict=True)]


def _names(
    folders: Sequence[ResultsFolder], systems: Callable[[ResultsFolder], dict[str, _Traits]]
) -> list[dict[str, str]]:
    """For each folder, the new names. A system takes the label of the first folder that has it."""
    kinds: dict[str, dict[str, _Traits]] = defaultdict(dict)
    labels: list[dict[str, str]] = []
    for folder in folders:
        labels.append({})
        for name, traits in systems(folder).items():
            alike = (label for label, known in kinds[name].items() if _agree(known, traits))
            label = labels[-1][name] = next(alike, folder.label)
            kinds[name].setdefault(label, {}).update(traits)
    return [{name: f"{name} ({label})" for name, label in own.items() if len(kinds[name]) > 1} for own in labels]


def _agree(ours: _Traits, theirs: _Traits) -> bool:
    return all(ours.get(key, value) == value for key, value in theirs.items())


def _parts(components: list[Component]) -> dict[str, tuple[str | None, str | None]]:
    return {part.name: (part.model, part.library) for part in components}


def _gates(folder: ResultsFolder) -> dict[str, _Traits]:
    parts = _parts(folder.results.components["gates"])
    gates: dict[str, _Traits] = {}
    for gate, by_user in folder.decisions.items():
        gates[gate] = {"made of": (parts.get(gate, _BUILT_IN), folder.is_hindsight(gate))}
        gates[gate].update(((user, len(stored)), stored) for user, stored in by_user.items())
    return gates


def _memories(folder: ResultsFolder) -> dict[str, _Traits]:
    settings, sessions = folder.results.settings, dict(folder.scope)
    parts = _parts(folder.results.components["memories"])
    memories: dict[str, _Traits] = defaultdict(dict)
    for cell, rows in folder.retention.items():
        traits = memories[cell.memory]
        traits["made of"] = (parts.get(cell.memory, _BUILT_IN), settings["eviction"], settings["granularity"])
        conditions = (folder.judging, folder.gate_name(cell.gate), cell.budget, cell.token_budget)
        traits.update(((*conditions, user, sessions[user]), row.retention) for user, row in rows.items())
    return memories
