from pathlib import Path

import click

from permem_gen.cli.shared import PATH, json_option, say, say_json


@click.command()
@click.argument("run", metavar="DIR", type=PATH)
@json_option
def status(run: Path, as_json: bool) -> None:
    """Show a run's progress, failures, cost and quality."""
    from permem_gen.generation.status import status, status_text

    result = status(run)
    say_json(result) if as_json else say(status_text(result))
