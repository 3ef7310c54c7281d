from pathlib import Path
from typing import Any

import click

from permem_gen.cli.shared import PATH, batch_options, cutoffs_option, json_option, model_options, say, say_json
from permem_gen.core.errors import InputError, Unfinished


@click.command()
@click.argument("bench")
@click.option("--out", type=PATH, metavar="DIR", help="The folder for the panel's ratings, results and journal.")
@click.option("--judge-model", "judge_models", multiple=True, metavar="NAME", help="A model on the panel. Repeats.")
@click.option("--sheet", type=PATH, metavar="FILE.csv", help="Only write the sample as a blind sheet for a person.")
@click.option("--ratings", "sheets", type=PATH, multiple=True, metavar="FILE", help="A filled sheet. Repeats.")
@click.option("--size", type=click.IntRange(min=1), default=20, metavar="N", help="Items of each task. [default: 20]")
@click.option(
    "--task",
    "tasks",
    type=click.Choice(["label", "history", "dialogue", "profile", "skeleton"]),
    multiple=True,
    help="Give models only this task. Repeats. [default: all]",
)
@click.option("--seed", type=int, metavar="N", help="Picks the sample. [default: 0]")
@cutoffs_option
@model_options
@batch_options
@json_option
def quality(bench: str, sheet: Path | None, as_json: bool, **options: Any) -> None:
    """Have models or people rate a sample, and show how far they agree.

    With --sheet or --ratings, no model is called unless one is named. A run folder's own ratings join in.
    """
    from permem_gen.llm.usage import usage_table
    from permem_gen.rating.job import meta_evaluate, save_sheet
    from permem_gen.rating.summary import agreement_text

    if sheet:
        if any(
            [
                options.pop("out"),
                options.pop("sheets"),
                options.pop("judge_models"),
                options.pop("tasks"),
                options["model"],
            ]
        ):
            raise InputError("--sheet only writes a blank sheet. Use --out, --ratings and models in another command.")
        items = save_sheet(bench, sheet, **options)
        advice = f"Wrote {items} items to {sheet}. Fill in 'rater' and 'answer' from the top, then use --ratings."
        say_json({"sheet": sheet, "items": items}) if as_json else say(advice)
        return
    result = meta_evaluate(bench, **options)
    parts = [
        agreement_text(result.tasks, result.history_gaps),
        "\n".join(result.caveats),
        usage_table(result.usage) if result.usage else "",
    ]
    say_json(result) if as_json else say("\n\n".join(filter(None, parts)))
    if failures := [failure for own in result.failures.values() for failure in own]:
        raise Unfinished(f"{len(failures)} rating(s) failed ({failures[0].message}). Run it again to retry them.")
