from typing import Any

import click

from permem_gen.cli.scoring import choices, gate_option, judge_option, memory_option, score, scoring_options


@click.command()
@click.argument("bench")
@memory_option
@gate_option
@click.option("--token-budget", type=int, multiple=True, metavar="N", help="In tokens. Repeats, to give a curve.")
@click.option("--budget", multiple=True, metavar="N|none", help="In entries, on top of that. Repeats. [default: 200]")
@click.option("--eviction", metavar="NAME", help=f"{choices('evictions')}. [default: oldest]")
@judge_option
@click.option(
    "--protocol", type=click.Choice(["exact", "reference"]), help="reference is the paper's. [default: exact]"
)
@click.option("--granularity", type=click.Choice(["session", "turn"]), help="Of each write. [default: session]")
@click.option("--probe", is_flag=True, default=None, help="Also have a model answer the probing questions.")
@click.option("--retrieve", type=int, metavar="N", help="The entries that it answers from. [default: 10]")
@scoring_options
def evaluate(bench: str, **options: Any) -> None:
    """Score memory systems by Memory Retention Rate.

    The defaults are raw, behind universal and oracle. To compare systems fairly, give --budget none
    --token-budget N. The same command again resumes, and one more system costs only what is new.
    """
    score(bench, with_memories=True, **options)
