import click

from permem_gen.cli.shared import cutoffs_option, say


@click.command()
@click.argument("bench")
@cutoffs_option
@click.option("--results", metavar="DIR", help="The --out of `gate` or `evaluate` on this benchmark.")
@click.option("--out", metavar="FILE.html", required=True, help="The page to write, or to replace.")
def report(bench: str, cutoffs: str | None, results: str | None, out: str) -> None:
    """Write one HTML file in which to read, search and rate a benchmark, and to see its scores."""
    from permem_gen.report.writing import write_report

    say(f"Open the report in a browser: {write_report(bench, out, results=results, cutoffs=cutoffs)}")
