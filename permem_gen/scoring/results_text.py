"""Scores as tables."""

from collections.abc import Iterator
from typing import get_args

from permem_gen.core.display import Table
from permem_gen.core.statistics import CONFIDENCE, Estimate
from permem_gen.llm.usage import usage_table
from permem_gen.scoring.results import Cell, Component, Difference, Loss, Results

_PARTS = {
    "all": "all",
    "before_shift": "before shift",
    "after_shift": "after shift",
    "demoted_domain": "demoted domain",
}
_SHOWN_DIFFERENCES = 24
# F1, FNR and FPR in the gating table of PerMem-Bench (arXiv 2605.25535): static, then dynamic.
_PUBLISHED = {
    "qwen3-14b": {
        "greedy": (".660 / .457 / .117", ".657 / .444 / .178"),
        "context": (".434 / .715 / .008", ".477 / .665 / .071"),
        "structure": (".844 / .115 / .280", ".805 / .110 / .461"),
    },
    "gpt-5-mini": {
        "greedy": (".733 / .301 / .259", ".715 / .287 / .378"),
        "context": (".751 / .287 / .211", ".733 / .261 / .375"),
        "structure": (".795 / .018 / .652", ".784 / .010 / .782"),
    },
}


def results_text(results: Results) -> str:
    tables = score_tables(results, _SHOWN_DIFFERENCES)
    cost = usage_table(results.usage) if results.usage else "Cost: none, as no language model was called."
    return "\n\n".join(["\n".join(provenance(results)), cost, *map(str, tables)])


def score_tables(results: Results, most_differences: int | None = None) -> list[Table]:
    """Those that have rows, the headline last."""
    differences = _differences(results, most_differences)
    tables = [
        _gates(results),
        _losses(results),
        _forgetting(results),
        _probes(results),
        differences,
        _retention(results),
    ]
    return [made for made in tables if made.rows]


def provenance(results: Results) -> Iterator[str]:
    settings = results.settings
    yield f"{results.benchmark}, {results.users} user(s); permem-gen {results.permem_gen_version}."
    for kind, components in results.components.items():
        if components:
            yield f"{kind.capitalize()}: {'; '.join(map(_component, components))}."
    if results.retention:
        yield " ".join(f"{name.capitalize()}: {settings[name]}." for name in ("granularity", "eviction", "embedder"))
    for score in results.retention:
        if score.total.readded_entries or score.total.ignored_deletes:
            yield (
                f"{score.memory} behind {score.gate} at {_budget(score)} re-added {score.total.readded_entries} "
                f"entries and ignored {score.total.ignored_deletes} deletions, which gained it nothing."
            )
    yield from (f"In the data: {count:,} {what}." for what, count in results.anomalies.items())
    yield from results.notes
    yield from (f"No score: {gap.user}, {gap.what}: {gap.message}" for gap in results.failures[:10])


def _gates(results: Results) -> Table:
    published = _PUBLISHED.get(results.settings.get("compare_with_paper") or "")
    columns = {"all": results.settings["variant"] == "dynamic", "before_shift": 0}
    rows = []
    for score in results.gates:
        if score.part == "all" or not results.retention:
            row = [_PARTS[score.part], score.gate, _timing(score.hindsight), f"{score.users}/{results.users}"]
            row += [f"{score.stored:.0%}", _interval(score.f1), _value(score.fnr), _value(score.fpr)]
            if published:
                known = score.gate in published and score.part in columns
                row.append(published[score.gate][columns[score.part]] if known else "-")
            rows.append(row)
    header = ["Sessions", "Gate", "Decides", "Users", "Stores", f"F1 [{CONFIDENCE:.0%}]", "FNR", "FPR"]
    return Table([*header, "Published F1 / FNR / FPR"] if published else header, rows, 3, "Gates")


def _retention(results: Results) -> Table:
    rows = [
        [*_names(score), _timing(score.hindsight), f"{score.users}/{results.users}", _interval(score.retention)]
        for score in results.retention
    ]
    title = f"Memory Retention Rate ({results.settings['protocol']} protocol, {results.settings['judge']} judge)"
    return Table(["Memory", "Gate", "Budget", "Decides", "Users", f"Retention [{CONFIDENCE:.0%}]"], rows, 4, title)


def _losses(results: Results) -> Table:
    rows = []
    for score in results.retention if results.settings["protocol"] == "exact" else []:
        total = score.total
        stale = f"{total.superseded_held / total.superseded:.0%}" if total.superseded else "-"
        for index, (kind, required) in enumerate(sorted(total.required_by_type.items())):
            shares = [f"{total.lost[kind].get(loss, 0) / required:.1%}" for loss in get_args(Loss)]
            rows.append([*_names(score), kind, *shares, "" if index else stale])
    reasons = [loss.replace("_", " ").capitalize() for loss in get_args(Loss)]
    header = ["Memory", "Gate", "Budget", "Facts", *reasons, "Superseded, still held"]
    return Table(header, rows, 4, "Why facts were lost (share of the fact-sessions required)")


def _forgetting(results: Results) -> Table:
    asked = [score for score in results.retention if score.total.forgotten]
    rows = [[*_names(score), f"{score.total.forgotten_held / score.total.forgotten:.1%}"] for score in asked]
    title = "Faults: facts held after the user asked to forget them (share of the fact-sessions since)"
    return Table(["Memory", "Gate", "Budget", "Still held"], rows, 3, title)


def _probes(results: Results) -> Table:
    rows = [[*_names(s), *map(_interval, s.probe_accuracy.values())] for s in results.retention if s.probe_accuracy]
    return Table(["Memory", "Gate", "Budget", "Own memory", "Shuffled", "Empty"], rows, 3, "Probe accuracy")


def _differences(results: Results, most: int | None) -> Table:
    wanted = [d for d in results.differences if d.measure == ("retention" if results.retention else "f1")]
    rows = [
        [d.first, d.second, _measure(d), str(d.users), _interval(d.difference, "+")]
        for d in wanted[:most]
        if d.users > 1
    ]
    cut = f" (results.json has all {len(wanted)})" if len(wanted[:most]) < len(wanted) else ""
    return Table(
        ["First", "Less second", "In", "Users", f"Difference [{CONFIDENCE:.0%}]"], rows, 3, f"Paired differences{cut}"
    )


def _measure(difference: Difference) -> str:
    return "F1" if difference.measure == "f1" else f"retention at {_budget(difference)}"


def _names(cell: Cell) -> list[str]:
    return [cell.memory, cell.gate, _budget(cell)]


def _budget(cell: Cell | Difference) -> str:
    return f"{cell.budget}, {cell.token_budget} tokens" if cell.token_budget else str(cell.budget)


def _component(component: Component) -> str:
    details = [component.model, component.library, *(f"without {feature}" for feature in component.disabled)]
    return f"{component.name} ({', '.join(filter(None, details))})" if any(details) else component.name


def _timing(hindsight: bool) -> str:
    return "hindsight" if hindsight else "online"


def _value(estimate: Estimate | None) -> str:
    return f"{estimate.value:.3f}" if estimate else "-"


def _interval(estimate: Estimate | None, sign: str = "") -> str:
    if estimate is None:
        return "-"
    bounds = "" if estimate.low is None else f" [{estimate.low:{sign}.3f}, {estimate.high:{sign}.3f}]"
    return f"{estimate.value:{sign}.3f}{bounds}"
