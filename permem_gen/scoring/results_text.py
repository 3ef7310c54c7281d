"""Scores as tables."""

from collections.abc import Iterator
from typing import get_args

from permem_gen.benchmark.schema import FactType
from permem_gen.core.display import Table, dollars
from permem_gen.core.statistics import CONFIDENCE, Estimate
from permem_gen.llm.usage import usage_table
from permem_gen.scoring.results import Cell, Component, Difference, Loss, Results, budget_text

_PARTS = {
    "all": "all",
    "before_shift": "before shift",
    "after_shift": "after shift",
    "demoted_domain": "demoted domain",
}
_CONTROLS = {
    "own": "Own memory",
    "shuffled": "Shuffled",
    "empty": "Empty",
    "full_history": "Full history",
    "bm25": "BM25",
}
_SHOWN_DIFFERENCES = 24
# F1, FNR and FPR in the gating table of PerMem-Bench (arXiv 2605.25535): static, then dynamic.
PUBLISHED = {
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
    cost = [usage_table(results.usage)] if results.usage else []
    if results.unmetered:
        cost.append(
            f"Cost: unknown for {', '.join(results.unmetered)}, as a plugin's own calls are seen only if they go "
            "through tools.base_url. One that calls no model can say so with model_roles = ()."
        )
    said = "\n".join(cost) or "Cost: none, as no language model was called."
    return "\n\n".join(["\n".join(provenance(results)), said, *map(str, tables)])


def score_tables(results: Results, most_differences: int | None = None) -> list[Table]:
    """Those that have rows, the headline last."""
    differences = _differences(results, most_differences)
    tables = [
        _gates(results),
        _losses(results),
        _forgetting(results),
        _probes(results),
        _costs(results),
        differences,
        _curves(results),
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
                f"{score.memory} behind {score.gate} at {budget_text(score)} re-added {score.total.readded_entries} "
                f"entries and ignored {score.total.ignored_deletes} deletions, which gained it nothing."
            )
    yield from (f"In the data: {count:,} {what}." for what, count in results.anomalies.items())
    yield from results.notes
    yield from (f"No score: {gap.user}, {gap.what}: {gap.message}" for gap in results.failures[:10])


def _gates(results: Results) -> Table:
    published = PUBLISHED.get(results.settings.get("compare_with_paper") or "")
    columns = {"all": results.settings["variant"] == "dynamic", "before_shift": 0}
    rows = []
    for score in results.gates:
        if score.part == "all" or not results.retention:
            row = [_PARTS[score.part], score.gate, _timing(score.hindsight), f"{score.users}/{results.users}"]
            row += [f"{score.stored:.0%}", interval_text(score.f1), _value(score.fnr), _value(score.fpr)]
            if published:
                known = score.gate in published and score.part in columns
                row.append(published[score.gate][columns[score.part]] if known else "-")
            rows.append(row)
    header = ["Sessions", "Gate", "Decides", "Users", "Stores", f"F1 [{CONFIDENCE:.0%}]", "FNR", "FPR"]
    return Table([*header, "Published F1 / FNR / FPR"] if published else header, rows, 3, "Gates")


def _retention(results: Results) -> Table:
    kinds = [kind for kind in get_args(FactType) if any(kind in score.by_type for score in results.retention)]
    rows = [
        [
            *_names(score),
            _timing(score.hindsight),
            f"{score.users}/{results.users}",
            count_text(score.tokens_held),
            *(_value(score.by_type.get(kind)) for kind in kinds),
            interval_text(score.retention),
        ]
        for score in results.retention
    ]
    header = ["Memory", "Gate", "Budget", "Decides", "Users", "Tokens held", *kinds, f"Retention [{CONFIDENCE:.0%}]"]
    return Table(
        header, rows, 4, f"Memory Retention Rate ({results.settings['protocol']} protocol, {judge_text(results)})"
    )


def _losses(results: Results) -> Table:
    rows = []
    for score in results.retention if results.settings["protocol"] == "exact" else []:
        total = score.total
        stale = f"{total.superseded_held / total.superseded:.0%}" if total.superseded else "-"
        for index, (kind, required) in enumerate(sorted(total.required_by_type.items())):
            shares = [f"{total.lost[kind].get(loss, 0) / required:.1%}" for loss in get_args(Loss)]
            rows.append([*_names(score), kind, *shares, "" if index else stale])
    reasons = [loss.replace("_", " ").capitalize() for loss in get_args(Loss)]
    title = "Why facts were lost (share of the fact-sessions required; never written includes the judge's misses)"
    header = ["Memory", "Gate", "Budget", "Facts", *reasons, "Superseded, still held"]
    return Table(header, rows, 4, title)


def _forgetting(results: Results) -> Table:
    asked = [score for score in results.retention if score.total.forgotten]
    rows = [[*_names(score), f"{score.total.forgotten_held / score.total.forgotten:.1%}"] for score in asked]
    title = "Faults: facts held after the user asked to forget them (share of the fact-sessions since)"
    return Table(["Memory", "Gate", "Budget", "Still held"], rows, 3, title)


def _probes(results: Results) -> Table:
    probed = [score for score in results.retention if score.probe_accuracy]
    shown = {name: title for name, title in _CONTROLS.items() if any(name in s.probe_accuracy for s in probed)}
    rows = [[*_names(score), *(interval_text(score.probe_accuracy.get(name)) for name in shown)] for score in probed]
    return Table(["Memory", "Gate", "Budget", *shown.values()], rows, 3, "Probe accuracy")


def _costs(results: Results) -> Table:
    rows = [
        [
            *(_names(own.cell) if own.cell else ["-", own.system, "-"]),
            *("unknown" if n is None else f"{n:,}" for n in (own.calls, own.input_tokens, own.output_tokens)),
            dollars(own.cost),
            _milliseconds(own.write_seconds) if own.cell else "-",
            _milliseconds(own.search_seconds) if own.cell and results.settings["probe"] else "-",
        ]
        for own in results.costs
        if own.cell or own.calls != 0
    ]
    header = ["Memory", "Gate", "Budget", "Calls", "Tokens in", "Tokens out", "Cost", "Write", "Search"]
    free = all(own.calls == 0 for own in results.costs)
    return Table(header, [] if free else rows, 3, "What each system takes, as if it were run alone")


def _curves(results: Results) -> Table:
    rows = [
        [c.memory, c.gate, c.budget or "-", f"{c.token_budgets[0]:,} to {c.token_budgets[-1]:,}", interval_text(c.area)]
        for c in results.curves
    ]
    title = f"Area under retention against log tokens ({judge_text(results)})"
    return Table(["Memory", "Gate", "Entries", "Tokens", f"Area [{CONFIDENCE:.0%}]"], rows, 4, title)


def judge_text(results: Results) -> str:
    """With its version and its measured error, which belong beside every score."""
    known = [[own.library, own.measured_error] for own in results.components["judge"]]
    return ", ".join(filter(None, [f"{results.settings['judge']} judge", *(known[0] if known else [])]))


def count_text(mean: float | None) -> str:
    return "unknown" if mean is None else f"{mean:,.0f}"


def _milliseconds(seconds: float | None) -> str:
    return "unknown" if seconds is None else f"{seconds * 1000:,.0f} ms"


def _differences(results: Results, most: int | None) -> Table:
    wanted = [d for d in results.differences if d.measure == ("retention" if results.retention else "f1")]
    rows = [
        [d.first, d.second, _measure(d), str(d.users), interval_text(d.difference, "+")]
        for d in wanted[:most]
        if d.users > 1
    ]
    cut = f" (results.json has all {len(wanted)})" if len(wanted[:most]) < len(wanted) else ""
    return Table(
        ["First", "Less second", "In", "Users", f"Difference [{CONFIDENCE:.0%}]"], rows, 3, f"Paired differences{cut}"
    )


def _measure(difference: Difference) -> str:
    return "F1" if difference.measure == "f1" else f"retention at {budget_text(difference)}"


def _names(cell: Cell) -> list[str]:
    return [cell.memory, cell.gate, budget_text(cell)]


def _component(component: Component) -> str:
    details = [component.model, component.library, *(f"without {feature}" for feature in component.disabled)]
    return f"{component.name} ({', '.join(filter(None, details))})" if any(details) else component.name


def _timing(hindsight: bool) -> str:
    return "hindsight" if hindsight else "online"


def _value(estimate: Estimate | None) -> str:
    return f"{estimate.value:.3f}" if estimate else "-"


def interval_text(estimate: Estimate | None, sign: str = "") -> str:
    if estimate is None:
        return "-"
    bounds = "" if estimate.low is None else f" [{estimate.low:{sign}.3f}, {estimate.high:{sign}.3f}]"
    return f"{estimate.value:{sign}.3f}{bounds}"
