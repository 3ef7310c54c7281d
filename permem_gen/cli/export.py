from pathlib import Path
from typing import Any

import click

from permem_gen.cli.shared import PATH, C, cutoffs_option, say, warn_of_anomalies, with_options
from permem_gen.core.errors import Unfinished
from permem_gen.release import EXPORTS


def release_options(command: C) -> C:
    options = [
        click.option("--license", metavar="ID", help="The data's, such as cc-by-4.0. [default: the source's, if any]"),
        click.option("--attribution", metavar="TEXT", help="Credit for your persona source, or other sources."),
        click.option("--exclude-failed", is_flag=True, help="Give up on failed sessions, and put that on record."),
    ]
    return with_options(options, command)


@click.command()
@click.argument("bench")
@cutoffs_option
@click.option(
    "--format",
    type=click.Choice(list(EXPORTS)),
    required=True,
    help="parquet is a release, permembench the paper's layout, and sft examples to train on.",
)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="A new or empty folder.")
@release_options
def export(bench: str, cutoffs: str | None, out: Path, **options: Any) -> None:
    """Write a benchmark as a release, or in another tool's format."""
    from permem_gen.benchmark.loading import load
    from permem_gen.release.exporting import excluding_failed, export

    benchmark = load(bench, cutoffs=cutoffs)
    export(benchmark, out, **options)
    warn_of_anomalies(benchmark.anomalies)
    say(f"Wrote {len(benchmark)} user(s) to {out}.")
    if unfinished := (excluding_failed(benchmark) if options["exclude_failed"] else benchmark).unfinished:
        raise Unfinished(f"The export holds only what is finished: {unfinished}.")
