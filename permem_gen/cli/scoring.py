"""What `gate` and `evaluate` share."""

from typing import Any

import click

from permem_gen.cli.shared import (
    PATH,
    C,
    cutoffs_option,
    json_option,
    model_options,
    say,
    say_forecast,
    say_json,
    scale_options,
    with_options,
)

gate_option = click.option(
    "--gate",
    multiple=True,
    metavar="NAME",
    help="universal, oracle, greedy, context, structure, structure-online, recurrence, recurrence-hindsight, or "
    "file.py:Class. Repeats.",
)
memory_option = click.option(
    "--memory",
    multiple=True,
    metavar="NAME",
    help="raw, mem0, memory-r1, rmm, membuilder, amac, icml, icml-online, memfold, snapshots:DIR, file.py:Class, or "
    "METHOD:DIR for what `train` wrote. Repeats.",
)
judge_option = click.option("--judge", metavar="NAME", help="local, llm or verbatim. [default: local]")
embedder_option = click.option("--embedder", metavar="NAME", help="An ONNX model on the Hub. [default: MiniLM]")
out_option = click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for results and journal.")


def scoring_options(command: C) -> C:
    options = [
        out_option,
        click.option("--variant", type=click.Choice(["static", "dynamic"]), help="static stops at the shift."),
        cutoffs_option,
        click.option("--users", type=int, metavar="N", help="Only the first N users."),
        click.option("--sessions", type=int, metavar="N", help="Only each user's first N sessions."),
        embedder_option,
        model_options,
        scale_options,
        json_option,
    ]
    return with_options(options, command)


def score(bench: str, *, with_memories: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """What could be scored is printed even if some of it could not."""
    from permem_gen.scoring.job import PartlyScored, evaluate, forecast_scoring, gate
    from permem_gen.scoring.results_text import results_text

    def show(results: Any) -> None:
        say_json(results) if as_json else say(results_text(results))

    if dry_run:
        return say_forecast(forecast_scoring(bench, with_memories=with_memories, **options), as_json)
    try:
        return show((evaluate if with_memories else gate)(bench, **options))
    except PartlyScored as error:
        show(error.results)
        raise
