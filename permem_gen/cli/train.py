import shlex
from pathlib import Path
from typing import Any

import click

from permem_gen.cli.scoring import embedder_option
from permem_gen.cli.shared import PATH, cutoffs_option, json_option, model_options, say, say_json
from permem_gen.core.embeddings import DEFAULT_EMBEDDER
from permem_gen.core.errors import InputError

_METHODS = ["amac", "icml", "rmm", "membuilder", "memory-r1", "memfold", "recurrence"]


@click.command()
@click.argument("method", type=click.Choice(_METHODS), metavar="METHOD")
@click.argument("bench")
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The folder for the models and their curve.")
@click.option("--base", metavar="NAME", help="The chat model to train, on the Hub or in a folder. [default: 135M]")
@click.option("--steps", type=int, metavar="N", help="For every stage, in the place of its own number.")
@click.option("--folds", type=int, metavar="N", help="Each model leaves out one user in N. [default: 4]")
@click.option("--users", type=int, metavar="N", help="Only the first N users.")
@click.option("--sessions", type=int, metavar="N", help="Only each user's first N sessions.")
@click.option("--budget", type=int, metavar="N", help="The entries held during training. [default: 30]")
@click.option("--seed", type=int, metavar="N", help="[default: 0]")
@click.option("--no-delayed-reward", is_flag=True, help="icml's ablation: sets icml.delayed_weight to 0.")
@embedder_option
@cutoffs_option
@model_options
@json_option
def train(method: str, bench: str, out: Path, no_delayed_reward: bool, as_json: bool, **options: Any) -> None:
    """Train a memory system or a gate, leaving users out.

    METHOD is amac, icml, rmm, membuilder, memory-r1, memfold, or the gate recurrence. The benchmark's reference
    memories teach and reward, unless --model names a model to do so. The same command again resumes.
    """
    if method == "recurrence":
        gate_options = {name: options.pop(name) for name in ("embedder", "cutoffs")}
        if no_delayed_reward or as_json or any(value is not None for value in options.values()):
            raise InputError("recurrence takes only --out, --embedder and --cutoffs. Leave the other flags out.")
        return _train_gate(bench, out, **gate_options)
    from permem_gen.training.job import train
    from permem_gen.training.summary import training_text

    training = train(method, bench, out, **options, icml={"delayed_weight": 0} if no_delayed_reward else None)
    if as_json:
        return say_json(training)
    scoring = ["permem-gen", "evaluate", bench, "--memory", f"{method}:{out}", *_scoring_flags(training)]
    return say(f"{training_text(training)}\n\nScore it with: {shlex.join([*scoring, '--out', f'{out}-scores'])}")


def _scoring_flags(training: Any) -> list[str]:
    flags = ["--budget", str(training.settings["budget"])]
    if training.settings["embedder"] != DEFAULT_EMBEDDER:
        flags += ["--embedder", training.settings["embedder"]]
    if training.method in ("amac", "rmm") and "memory" in training.models:
        flags += ["--model", training.models["memory"]["model"]]
    return flags


def _train_gate(bench: str, out: Path, embedder: str | None, cutoffs: str | None) -> None:
    from permem_gen.benchmark.dataset import require_sessions
    from permem_gen.benchmark.loading import load
    from permem_gen.core import embeddings
    from permem_gen.core.files import new_folder
    from permem_gen.scoring.gates.recurrence.training import train
    from permem_gen.scoring.gates.recurrence.weights import FILE_NAME
    from permem_gen.scoring.linear import write_weights

    benchmark = load(bench, cutoffs=cutoffs)
    require_sessions(benchmark)
    if benchmark.unfinished:
        click.echo(f"Training on what is finished: {benchmark.unfinished}.", err=True)
    if benchmark.language and not benchmark.language.lower().startswith("en"):
        click.echo(f"The gate's cue words are English, and {benchmark.name} is in {benchmark.language}.", err=True)
    with new_folder(out) as folder:
        weights, rates = train(benchmark, embeddings.embedder(embedder or DEFAULT_EMBEDDER))
        write_weights(folder / FILE_NAME, weights)
    say(f"On users left out of fitting, in {len(weights.folds)} folds:")
    say(f"{'gate':<22}{'F1':>7}{'FNR':>7}{'FPR':>7}")
    for gate, figures in rates.items():
        say(f"{gate:<22}" + "".join(f"{figure:>7.3f}" for figure in figures))
    say(f"Wrote {out / FILE_NAME}. Use it as --gate recurrence:{out} or --gate recurrence-hindsight:{out}")
