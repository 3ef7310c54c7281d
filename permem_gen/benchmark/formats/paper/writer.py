"""Writes a benchmark in the layout of PerMem-Bench's own release."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.core.tables.delimited import as_text_cell


def write_permembench(benchmark: Benchmark, folder: Path) -> None:
    cutoffs = []
    for user in benchmark:
        (folder / user.id).mkdir()
        for session in user.sessions:
            fields = {"uuid": user.id} | session.model_dump(mode="json", exclude={"ungrounded"})
            fields = _without_unused(fields)
            text = json.dumps(fields, ensure_ascii=False, indent=1) + "\n"
            (folder / user.id / f"session_{session.session_id:04}.json").write_bytes(text.encode())
        if user.shift:
            cutoffs.append((as_text_cell(user.id), user.shift.first_session - 1))
    excluded = [(as_text_cell(user), number) for user, ids in benchmark.failed_sessions.items() for number in ids]
    for name, rows, column in (
        ("static_cutoffs", cutoffs, "last_static_session"),
        ("excluded", excluded, "session_id"),
    ):
        if rows:
            pl.DataFrame(rows, schema=["uuid", column], orient="row").write_csv(folder / f"{name}.csv")


def _without_unused(fields: dict[str, Any]) -> dict[str, Any]:
    """The paper has no dates, asides or requests to forget, so they are named only where there are some."""
    facts = [{key: value for key, value in fact.items() if key != "aside" or value} for fact in fields["gt_memory"]]
    return {key: value for key, value in fields.items() if key not in ("date", "forgets") or value} | {
        "gt_memory": facts
    }
