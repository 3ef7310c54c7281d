from pathlib import Path
from typing import Any

import click

from permem_gen.cli.shared import PATH, model_options, say


@click.command()
@click.option("--out", type=PATH, metavar="DIR", default="outputs/demo", show_default=True, help="The run folder.")
@model_options
def demo(out: Path, **options: Any) -> None:
    """Generate, score and report on a small benchmark with the embedded model, with no key.

    It shows the workflow. Its data is not of publishable quality.
    """
    from permem_gen.benchmark.loading import load
    from permem_gen.benchmark.summary import statistics_text, stats
    from permem_gen.generation.job import generate
    from permem_gen.generation.show import session_text
    from permem_gen.generation.status import status_text
    from permem_gen.report.writing import write_report
    from permem_gen.scoring.job import evaluate
    from permem_gen.scoring.results_text import results_text

    result = generate(out, preset="demo", **options)
    benchmark = load(out)
    example = max(next(iter(benchmark)).sessions, key=lambda session: len(session.gt_memory))
    say("\n\n".join([session_text(example), statistics_text(stats(benchmark)), status_text(result)]))
    scores = evaluate(
        benchmark,
        out / "results",
        gate=["universal", "recurrence", "oracle"],
        budget="none",
        token_budget=[150, 300, 600],
    )
    say(f"\n{results_text(scores)}")
    page = write_report(out, out / "report.html", results=out / "results")
    say(f"\nOpen the report in a browser: {page}")
