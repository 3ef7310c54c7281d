"""What `gate` and `evaluate` share."""

from typing import Any

import click

from permem_gen.cli.shared import (
    PATH,
    C,
    json_option,
    model_options,
    say,
    say_forecast,
    say_json,
    scale_options,
    selection_options,
    with_options,
)
from permem_gen.scoring.registry import BUILT_IN, Kind
from permem_gen.training.methods import METHODS


def choices(kind: Kind) -> str:
    trained = (name for method in METHODS.values() for name in getattr(method, kind, {}))
    return ", ".join(dict.fromkeys([*BUILT_IN[kind], *trained, "or file.py:Class"]))


_TRAINED = "NAME:DIR for what `train` wrote; LABEL=NAME(key=value) for a label and parameters. Repeats."
gate_option = click.option("--gate", multiple=True, metavar="NAME", help=f"{choices('gates')}. {_TRAINED}")
memory_option = click.option("--memory", multiple=True, metavar="NAME", help=f"{choices('memories')}. {_TRAINED}")
judge_option = click.option("--judge", metavar="NAME", help=f"{choices('judges')}. [default: local]")
embedder_option = click.option("--embedder", metavar="NAME", help="An ONNX model on the Hub. [default: MiniLM]")
timeout_option = click.option(
    "--plugin-timeout", type=float, metavar="SECONDS", help="For one call of a plugin. [default: 1800]"
)
out_option = click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for results and journal.")


def scoring_options(command: C) -> C:
    options = [
        out_option,
        click.option("--variant", type=click.Choice(["static", "dynamic"]), help="static stops at the shift."),
        selection_options,
        embedder_option,
        timeout_option,
        click.option("--fresh", is_flag=True, default=None, help="Run again what has finished. Replies still replay."),
        model_options,
        scale_options,
        json_option,
    ]
    return with_options(options, command)


def score(bench: str, *, with_memories: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """What could be scored is printed even if some of it could not."""
    from permem_gen.scoring.job import PartlyScored, evaluate, gate
    from permem_gen.scoring.results_text import results_text

    def show(results: Any) -> None:
        say_json(results) if as_json else say(results_text(results))

    job: Any = evaluate if with_memories else gate
    if dry_run:
        return say_forecast(job(bench, dry_run=True, **options), as_json)
    try:
        return show(job(bench, **options))
    except PartlyScored as error:
        show(error.results)
        raise
