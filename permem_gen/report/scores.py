"""A results folder as the page needs it, once it is known to be about this benchmark."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.fingerprint import is_fingerprint_of
from permem_gen.benchmark.selection import scored_part
from permem_gen.core.errors import InputError
from permem_gen.core.statistics import CONFIDENCE
from permem_gen.llm.usage import usage_rows
from permem_gen.report.paths import PathHider
from permem_gen.scoring.results import (
    Decision,
    FactHistory,
    Results,
    budget_text,
    read_result_rows,
    require_whole,
)
from permem_gen.scoring.results_text import judge_text, provenance, score_tables


class Scores:
    def __init__(self, folder: Path, benchmark: Benchmark) -> None:
        results = Results.load(folder)
        _require_match(results, folder, benchmark)
        parts = [part for parts in results.components.values() for part in parts]
        names = [name for part in parts for name in (part.name, part.model) if name]
        self._folder = folder
        self._hide = PathHider([*names, *(value for value in results.settings.values() if isinstance(value, str))])
        self._results = Results.model_validate(self._hide(results.model_dump()))

    def summary(self) -> dict[str, Any]:
        results = self._results
        return {
            "confidence": f"{CONFIDENCE:.0%}",
            "provenance": list(provenance(results)),
            "judge": judge_text(results),
            "tables": [table._asdict() for table in reversed(score_tables(results))],
            "cost": usage_rows(results.usage, "Cost of scoring, by stage")._asdict() if results.usage else None,
            "retention": [score.model_dump(exclude={"total", "probe_accuracy"}) for score in results.retention],
            "gates": [score for score in results.gates if score.part == "all"],
        }

    def by_user(self, user_ids: list[str]) -> dict[str, dict[str, Any]]:
        """Each user's decisions for each gate, and their facts' histories in each cell."""
        decisions: dict[str, dict[str, dict[int, bool]]] = {user: defaultdict(dict) for user in user_ids}
        histories: dict[str, dict[str, list[Any]]] = {user: defaultdict(list) for user in user_ids}
        short = cache(self._hide)
        for decision in read_result_rows(self._folder, Decision):
            if decision.user in decisions:
                decisions[decision.user][short(decision.gate)][decision.session_id] = decision.store
        for row in read_result_rows(self._folder, FactHistory):
            if row.user in histories:
                cell = f"{short(row.memory)} behind {short(row.gate)}, {budget_text(row)}"
                spans = [(span.state, span.first_session, span.last_session) for span in row.spans]
                histories[row.user][cell].append((row.fact_id, spans))
        return {
            user: {"decisions": list(decisions[user].items()), "histories": list(histories[user].items())}
            for user in user_ids
        }


def _require_match(results: Results, folder: Path, benchmark: Benchmark) -> None:
    """Names prove nothing, so this compares the digest of the sessions that were scored."""
    require_whole(results, folder)
    scored = {row.user for row in read_result_rows(folder, Decision)} | {failure.user for failure in results.failures}
    settings, users = results.settings, (benchmark[user] for user in benchmark.user_ids if user in scored)
    if not is_fingerprint_of(
        settings["data"], (scored_part(u, settings["variant"], settings["sessions"]) for u in users)
    ):
        raise InputError(
            f"{folder} holds results for another benchmark: the sessions that it scored (of '{results.benchmark}') "
            f"are not those of '{benchmark.name}'. Give the BENCH and --cutoffs that were scored, or score this one."
        )
