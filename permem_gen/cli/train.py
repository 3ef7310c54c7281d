import shlex
from pathlib import Path
from typing import Any

import click

from permem_gen.cli.scoring import embedder_option
from permem_gen.cli.shared import (
    PATH,
    dry_run_option,
    json_option,
    model_options,
    say,
    say_forecast,
    say_json,
    selection_options,
)
from permem_gen.training.methods import METHODS


@click.command()
@click.argument("method", type=click.Choice(list(METHODS)))
@click.argument("bench")
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for the models and their curve.")
@click.option("--base", metavar="NAME", help="The chat model to train, on the Hub or in a folder. [default: 135M]")
@click.option("--steps", type=int, metavar="N", help="For every stage, in the place of its own number.")
@click.option("--folds", type=int, metavar="N", help="Each model leaves out one user in N. [default: 4]")
@click.option("--budget", metavar="N|none", help="The entries held during training. [default: 30]")
@click.option("--token-budget", type=int, metavar="N", help="The tokens held. Candidates are then sentences.")
@click.option("--seed", type=int, metavar="N", help="[default: 0]")
@click.option("--no-delayed-reward", is_flag=True, help="icml's ablation: sets icml.delayed_weight to 0.")
@embedder_option
@selection_options
@model_options
@dry_run_option
@json_option
def train(method: str, bench: str, no_delayed_reward: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Train a memory system or a gate, leaving users out.

    The benchmark's reference memories teach and reward, unless --model names a model to do so. The same command
    again resumes.
    """
    from permem_gen.training.job import train
    from permem_gen.training.summary import training_text

    options["icml"] = {"delayed_weight": 0} if no_delayed_reward else None
    if dry_run:
        return say_forecast(train(method, bench, dry_run=True, **options), as_json)
    training = train(method, bench, **options)
    if as_json:
        return say_json(training)
    return say(f"{training_text(training)}\n\nScore it with: {_scoring_command(training, bench, options['out'])}")


def _scoring_command(training: Any, bench: str, out: Path) -> str:
    from permem_gen.core.embeddings import DEFAULT_EMBEDDER

    name, settings = f"{training.method}:{out}", training.settings
    if METHODS[training.method].is_gate:
        words = ["gate", bench, "--gate", name]
    elif METHODS[training.method].makes_own_folds:
        words = ["evaluate", bench, "--memory", name, "--budget", "none", "--token-budget", "1000"]
    else:
        words = ["evaluate", bench, "--memory", name, "--budget", str(settings["budget"]).lower()]
        if settings.get("token_budget"):
            words += ["--token-budget", str(settings["token_budget"])]
    if settings["embedder"] != DEFAULT_EMBEDDER:
        words += ["--embedder", settings["embedder"]]
    if training.method in ("amac", "rmm") and "memory" in training.models:
        words += ["--model", training.models["memory"]["model"]]
    return shlex.join(["permem-gen", *words, "--out", f"{out}-scores"])
