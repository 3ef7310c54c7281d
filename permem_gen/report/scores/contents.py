"""All that the page shows of the results folders."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.core.statistics import CONFIDENCE
from permem_gen.llm.usage import usage_rows
from permem_gen.report.scores.coverage import Coverage
from permem_gen.report.scores.folders import SESSIONS_PRICED, ResultsFolder, read_folders
from permem_gen.report.scores.groups import ScoreGroup, like_for_like
from permem_gen.report.scores.leaders import FEWEST_USERS, leading_gate, leading_system
from permem_gen.report.scores.names import with_distinct_names
from permem_gen.report.scores.standings import (
    Placing,
    budgets_table,
    gate_placings,
    gates_table,
    system_placings,
    systems_table,
)
from permem_gen.report.tables import page_table
from permem_gen.scoring.cautions import unlike_entries
from permem_gen.scoring.results import budget_text
from permem_gen.scoring.results_text import judge_text, provenance, score_tables

_NO_JUDGE = {"note": "no budget or judge applies to a gate"}


class Scores:
    """An `about` holds what a caption must say. Whatever is saved from the page carries one."""

    def __init__(self, paths: Sequence[Path], benchmark: Benchmark) -> None:
        self._coverage = Coverage(benchmark)
        self._folders = with_distinct_names(read_folders(paths, self._coverage))

    def summary(self) -> dict[str, Any]:
        return {
            "confidence": f"{CONFIDENCE:.0%}",
            "sessions_priced": SESSIONS_PRICED,
            "groups": [self._group(group) for group in like_for_like(self._folders)],
            "folders": [self._folder(folder) for folder in self._folders],
        }

    def by_user(self, user_ids: list[str]) -> list[dict[str, Any]]:
        """Each user's decisions for each gate, and their facts' histories in each cell of each folder."""
        decisions: dict[str, dict[str, list[bool]]] = {user: {} for user in user_ids}
        histories: dict[str, dict[tuple[Any, ...], list[Any]]] = {user: defaultdict(list) for user in user_ids}
        for index, folder in enumerate(self._folders):
            for gate, by_user in folder.decisions.items():
                for user in by_user.keys() & decisions.keys():
                    known = decisions[user].get(name := folder.gate_name(gate), [])
                    decisions[user][name] = max(known, by_user[user], key=len)
            for cell, row in folder.histories():
                if row.user in histories:
                    spans = [(span.state, span.first_session, span.last_session) for span in row.spans]
                    histories[row.user][index, cell.memory, cell.gate, budget_text(cell)].append((row.fact_id, spans))
        fields = ("folder", "memory", "gate", "budget", "facts")
        return [
            {
                "decisions": list(decisions[user].items()),
                "histories": [dict(zip(fields, (*key, own), strict=True)) for key, own in histories[user].items()],
            }
            for user in user_ids
        ]

    def _group(self, group: ScoreGroup) -> dict[str, Any]:
        summary, judge = group.summary(self._coverage), group.judged_by
        systems, gates = system_placings(group, summary), gate_placings(group, summary)
        scope = {"benchmark": self._coverage.benchmark.name, "coverage": self._coverage.text(group.scope)}
        of_gates = [(folder, "gates", gate, name) for name, (folder, gate) in group.gates.items()]
        of_cells = [(folder, "memories", own.memory, cell.memory) for cell, (folder, own) in group.cells.items()]
        in_front = [part for part in of_gates if any(cell.gate == part[-1] for cell in group.cells)]
        about = scope | (judge.judge() if judge else {}) | _models([*in_front, *of_cells])
        gates_about = scope | _NO_JUDGE | _models(of_gates)
        budgets = "; ".join(dict.fromkeys(own.budget for own in systems))
        tables = [page_table(budgets_table(systems), about | {"budget": budgets})] if systems else []
        tables += [page_table(systems_table(systems), about)] if systems else []
        tables += [page_table(gates_table(gates, summary), gates_about)] if gates else []
        sources = [folder for folder, _ in [*group.gates.values(), *group.cells.values()]]
        return {
            "about": about,
            "gates_about": gates_about,
            "users": len(group.scope),
            "too_few_users": len(group.scope) < FEWEST_USERS,
            "has_first_folder": group.draws_on(self._folders[0]),
            "judge": judge_text(judge.results) if judge else None,
            "narrowed": list(dict.fromkeys(folder.label for folder in sources if folder.scope != group.scope)),
            "left_out": list(filter(None, map(group.left_out, self._folders))),
            "cautions": list(unlike_entries(summary.retention())),
            "system_answer": leading_system(systems)._asdict() if systems else None,
            "gate_answer": leading_gate(gates)._asdict() if gates else None,
            "systems": list(map(_point, systems)),
            "gates": list(map(_point, gates)),
            "tables": tables,
        }

    def _folder(self, folder: ResultsFolder) -> dict[str, Any]:
        results = folder.results
        about = {
            "benchmark": self._coverage.benchmark.name,
            "coverage": self._coverage.text(folder.scope, len(results.failures)),
        }
        if results.retention:
            about |= {"budget": "; ".join(dict.fromkeys(map(budget_text, results.retention)))} | folder.judge()
        else:
            about |= _NO_JUDGE
        about |= {"gate": "; ".join(results.settings["gate"])}
        parts = [(kind, part.name) for kind in ("gates", "memories") for part in results.components[kind]]
        about |= _models((folder, kind, name, name) for kind, name in parts)
        tables = score_tables(results)[::-1]
        if results.usage:
            tables.append(usage_rows(results.usage, "Cost of scoring, by stage"))
        return {
            "label": folder.label,
            "about": about,
            "provenance": list(provenance(results)),
            "tables": [page_table(table, about) for table in tables],
        }


def _models(systems: Iterable[tuple[ResultsFolder, Any, str, str]]) -> dict[str, str]:
    """Each system comes as its folder, its kind, its name there, and its name on the page."""
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for folder, kind, name, shown in systems:
        for part in folder.results.components[kind]:
            if part.name == name and part.model:
                users[part.model][shown] = None
    return {"model": "; ".join(f"{model} for {', '.join(own)}" for model, own in users.items())} if users else {}


def _point(placing: Placing) -> dict[str, Any]:
    cell = placing.cell
    point = {"name": placing.name, "gate": placing.gate, "hindsight": placing.hindsight, "score": placing.score}
    if cell:
        point |= {"memory": cell.memory, "budget": placing.budget, "tokens_held": placing.tokens_held}
        point |= {"token_budget": cell.token_budget, "entry_budget": cell.budget}
    return point | placing.outlay._asdict()
