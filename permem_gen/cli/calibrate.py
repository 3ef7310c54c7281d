from typing import Any

import click

from permem_gen.cli.scoring import judge_option, out_option
from permem_gen.cli.shared import json_option, model_options, say, say_json
from permem_gen.core.errors import Unfinished


@click.command()
@click.argument("pairs")
@judge_option
@out_option
@model_options
@json_option
def calibrate(pairs: str, as_json: bool, **options: Any) -> None:
    """Measure a judge's false accepts and false rejects.

    PAIRS is a table with the columns fact, entry and present (and perhaps kind), or the word reference or sample.
    """
    from permem_gen.core.display import table
    from permem_gen.llm.usage import usage_table
    from permem_gen.scoring.calibration import calibrate

    result = calibrate(pairs, **options)
    rates = {"False rejects": result.false_rejects, "False accepts": result.false_accepts}
    rates |= {f"  of kind {kind}": rate for kind, rate in result.false_accepts_by_kind.items()}
    rows = [[name, r.errors, r.pairs, f"{r.errors / r.pairs:.1%}" if r.pairs else "-"] for name, r in rates.items()]
    accuracy = "-" if result.balanced_accuracy is None else f"{result.balanced_accuracy:.3f}"
    parts = [
        table([" ".join(filter(None, ["Judge", result.judge, result.model])), "Errors", "Pairs", "Rate"], rows),
        "\n".join([f"Balanced accuracy: {accuracy}", *result.notes]),
        *([usage_table(result.usage)] if result.usage else []),
    ]
    say_json(result) if as_json else say("\n\n".join(parts))
    if result.failed:
        raise Unfinished(f"{result.failed} pair(s) have no verdict, and count in no rate. Run it again to retry them.")
