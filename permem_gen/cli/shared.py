"""Options and output that several commands share."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

C = TypeVar("C", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)
_TERMINAL_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")

cutoffs_option = click.option("--cutoffs", metavar="FILE", help="Where the shift is, for the paper's layout.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Estimate calls, tokens, cost and time. Call nothing.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


def model_options(command: C) -> C:
    options = [
        click.option(
            "--model", metavar="NAME", help="For every role: a LiteLLM name, or local/... [default: embedded]"
        ),
        click.option("--api-base", metavar="URL", help="The endpoint for every role, such as a vLLM server."),
        click.option("--concurrency", type=int, metavar="N", help="The most calls in flight. [default: 16]"),
        click.option("--max-cost", type=float, metavar="USD", help="Stop before the job's total cost can pass this."),
        click.option("--config", type=PATH, metavar="FILE", help="A TOML file. Flags override it."),
    ]
    return with_options(options, command)


def selection_options(command: C) -> C:
    options = [
        click.option("--split", type=click.Choice(["train", "validation", "test"]), help="Only that split's users."),
        click.option("--user", multiple=True, metavar="ID", help="Only this user. Repeats."),
        click.option("--users", type=int, metavar="N", help="Only the first N users."),
        click.option("--sessions", type=int, metavar="N", help="Only each user's first N sessions."),
        cutoffs_option,
    ]
    return with_options(options, command)


def batch_options(command: C) -> C:
    options = [
        click.option("--batch", is_flag=True, default=None, help="Use the provider's batch API, at half price."),
        click.option("--batch-files", metavar="DIR", help="Exchange the batches as files, for vllm run-batch."),
    ]
    return with_options(options, command)


def scale_options(command: C) -> C:
    engine = click.option("--engine", type=click.Choice(["local", "ray"]), help="ray spreads users over a cluster.")
    return with_options([dry_run_option, batch_options, engine], command)


def with_options(options: list[Any], command: C) -> C:
    for option in reversed(options):
        command = option(command)
    return command


def say_forecast(forecast: Any, as_json: bool) -> None:
    from permem_gen.jobs.estimate_text import forecast_text

    say_json(forecast) if as_json else say(forecast_text(forecast))


def say(text: str) -> None:
    """Print a result. Models' text can neither steer the terminal nor fail on its encoding."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(_TERMINAL_CONTROLS.sub("", text).encode(encoding, "backslashreplace").decode(encoding))


def say_json(value: Any) -> None:
    import json

    from pydantic_core import to_jsonable_python

    click.echo(json.dumps(to_jsonable_python(value), indent=1))


def warn_of_anomalies(anomalies: dict[str, int]) -> None:
    for what, count in anomalies.items():
        click.echo(f"In the data: {count:,} {what}.", err=True)
