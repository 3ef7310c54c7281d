import click

from permem_gen.cli.shared import cutoffs_option, say


@click.command()
@click.argument("bench")
@cutoffs_option
@click.option(
    "--results",
    multiple=True,
    metavar="DIR",
    help="The --out of `gate` or `evaluate` on BENCH, or baselines. Repeats.",
)
@click.option("--ratings", multiple=True, metavar="FILE", help="A filled sheet, or the --out of `quality`. Repeats.")
@click.option("--out", metavar="FILE.html", required=True, help="The page to write, or to replace.")
def report(bench: str, cutoffs: str | None, results: tuple[str, ...], ratings: tuple[str, ...], out: str) -> None:
    """Write one HTML file in which to read, search and rate a benchmark, and to see its scores."""
    from permem_gen.report.writing import write_report

    say(f"Open the report in a browser: {write_report(bench, out, results=results, ratings=ratings, cutoffs=cutoffs)}")
