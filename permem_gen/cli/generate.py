from pathlib import Path
from typing import Any

import click

from permem_gen.cli.shared import PATH, json_option, model_options, say, say_forecast, say_json, scale_options
from permem_gen.generation.stages import STAGES


@click.command()
@click.option("--out", type=PATH, metavar="DIR", required=True, help="The run folder.")
@click.option("--preset", type=click.Choice(["demo", "standard", "paper"]), help="[default: standard]")
@click.option("--personas", metavar="SRC", help="A file, a folder or hf://datasets/... [default: built in]")
@click.option("--users", type=int, metavar="N", help="How many users. [default: 20; demo: 1]")
@click.option("--variant", type=click.Choice(["static", "dynamic"]), help="dynamic adds a shift. [default: static]")
@click.option(
    "--shifts", type=int, metavar="N", help="Life events in a dynamic history, which it implies. [default: 1]"
)
@click.option("--twins", is_flag=True, default=None, help="Users in pairs, with one persona and opposite labels.")
@click.option("--seed", type=int, metavar="N", help="[default: 0]")
@click.option("--domains", metavar="FILE", help="Your own domains, one a line. [default: the paper's 20]")
@click.option("--language", metavar="NAME", help="The language of all generated text. [default: English]")
@click.option("--prompts", metavar="DIR", help="Prompt files that replace the built-in ones.")
@click.option("--until", type=click.Choice(list(STAGES)), default="quality", help="Stop after this stage.")
@click.option("--from", "reuse", type=PATH, metavar="OLD", help="Reuse every reply of that run that still applies.")
@click.option("--redo", multiple=True, metavar="USER:N", help="With --from: write this session anew. Repeats.")
@model_options
@scale_options
@json_option
def generate(out: Path, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Generate a benchmark. The same command again resumes it."""
    from permem_gen.generation.job import generate
    from permem_gen.generation.status import status_text

    if dry_run:
        return say_forecast(generate(out, dry_run=True, **options), as_json)
    result = generate(out, **options)
    if as_json:
        return say_json(result)
    say(status_text(result))
    rest = "" if result.state == "finished" else "\nTo go on, run the same command without --until."
    return say(f"\nRead it with: permem-gen show {out}{rest}")
