from typing import Any

import click

from permem_gen.cli.shared import PATH, cutoffs_option, json_option, model_options, say, say_json
from permem_gen.core.errors import PermemError, Unfinished


@click.command()
@click.argument("bench")
@click.option("--strict", is_flag=True, help="Exit with 1 on a shortcut (AUC above 0.70) or broken ground truth.")
@click.option("--language", metavar="NAME", help="What the text should be in. [default: the benchmark's own]")
@cutoffs_option
@click.option("--out", type=PATH, metavar="DIR", help="A folder for audit.json. Needed with a model, for its journal.")
@model_options
@json_option
def audit(bench: str, strict: bool, as_json: bool, **options: Any) -> None:
    """Look for shortcuts to the labels, and for flaws in the facts and dialogues.

    No model is called unless one is named. Then it also reads every session, at one call each.
    """
    from permem_gen.auditing.job import run_audit
    from permem_gen.auditing.summary import audit_text
    from permem_gen.llm.usage import usage_table

    result = run_audit(bench, **options)
    if result.unfinished:
        click.echo(f"This audit is partial: {result.unfinished}.", err=True)
    parts = [audit_text(result), *([usage_table(result.usage)] if result.usage else [])]
    say_json(result) if as_json else say("\n\n".join(parts))
    if strict and result.failed:
        raise PermemError(f"The audit failed on: {', '.join(check.name for check in result.failed)}.")
    if failures := [failure for own in result.failures.values() for failure in own]:
        raise Unfinished(
            f"{len(failures)} call(s) gave no verdict ({failures[0].message}). Run it again to retry them."
        )
