"""Fits the thresholds of the small gates for a model: `python -m permem_gen.scoring.gates.fit_thresholds --help`."""

import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import click

from permem_gen.benchmark.loading import Source, load_sessions
from permem_gen.benchmark.selection import scored_part
from permem_gen.core.decoding import PathLike
from permem_gen.core.errors import InputError, PermemError
from permem_gen.jobs.engine import LocalEngine
from permem_gen.jobs.job import Job
from permem_gen.jobs.progress import Outlook
from permem_gen.scoring.gates.small import SMALL_GATES
from permem_gen.scoring.harness import Harness
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.settings import score_settings, scoring_prompts
from permem_gen.scoring.systems import find_systems


def fit_thresholds(
    bench: Source, out: PathLike, *, config: PathLike | None = None, progress: bool = True, **flags: Any
) -> dict[str, float]:
    """By gate. The arguments are those of `gate`, and `out` gets only the journal."""
    settings = score_settings(config, flags | {"small_prompts": True})
    benchmark, systems = load_sessions(bench, settings.cutoffs), find_systems(settings, with_memories=False)
    chosen = settings.candidates(benchmark)[: settings.users]
    users = [scored_part(benchmark[user], settings.variant, settings.sessions) for user in chosen]
    labels = [session.memory_required for user in users for session in user.sessions]
    if not {True, False} <= set(labels):
        raise InputError("Fitting needs both long-horizon and transient sessions. Choose more users or sessions.")
    chances: dict[str, list[float]] = {gate.name: [] for gate in SMALL_GATES}

    async def run(engine: LocalEngine) -> None:
        for gate in SMALL_GATES:
            for user in users:
                harness = Harness(chats_of(user), engine.client(user.id), systems.launcher, systems.eviction, False)
                async with harness.start(Plugin(gate.name, gate), "gate") as running:
                    chances[gate.name] += await running.call("chances", harness.chats)

    job = Job(out, settings, ["gate"], scoring_prompts(settings), progress=progress)
    with job.claimed():
        job.run_here(run, lambda: Outlook("fitting"))
    return {name: _balancing(name, own, labels) for name, own in chances.items()}


def _balancing(gate: str, chances: Sequence[float], labels: Sequence[bool | None]) -> float:
    """The threshold at which the larger of FNR and FPR is least. The one with the best F1 would store everything."""
    needed = [chance for chance, label in zip(chances, labels, strict=True) if label]
    needless = [chance for chance, label in zip(chances, labels, strict=True) if label is False]

    def errors(threshold: float) -> list[float]:
        missed = sum(chance < threshold for chance in needed) / len(needed)
        admitted = sum(chance >= threshold for chance in needless) / len(needless)
        return sorted([missed, admitted], reverse=True)

    between = [round((low + high) / 2, 7) for low, high in pairwise(sorted({*needed, *needless}))]
    if not between:
        raise InputError(f"{gate} gives every session the same chance. Choose more sessions, or another model.")
    return min(between, key=errors)


@click.command()
@click.argument("bench")
@click.option("--out", required=True, help="A folder for the journal, so that the same command resumes.")
@click.option("--model", help="The default is the embedded model.")
@click.option("--config", help="A TOML file with any other settings of `gate`.")
@click.option("--split", help="Such as train, to leave the other users for scoring.")
@click.option("--user", multiple=True, help="Only this user. Repeat it for more.")
@click.option("--sessions", type=int, help="Only each user's first so many sessions.")
def main(bench: str, out: str, user: tuple[str, ...], **flags: Any) -> None:
    """Print a threshold for each small gate, to use as in --gate 'greedy(threshold=0.4)' with small_prompts = true."""
    try:
        print(json.dumps(fit_thresholds(bench, out, user=list(user) or None, **flags), indent=2))
    except PermemError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
