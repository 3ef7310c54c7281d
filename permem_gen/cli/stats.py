import click

from permem_gen.cli.shared import cutoffs_option, json_option, say, say_json, warn_of_anomalies


@click.command()
@click.argument("bench")
@cutoffs_option
@json_option
def stats(bench: str, cutoffs: str | None, as_json: bool) -> None:
    """Show a benchmark's size and its profile diversity."""
    from permem_gen.benchmark.loading import load_sessions
    from permem_gen.benchmark.summary import statistics_text, stats

    benchmark = load_sessions(bench, cutoffs)
    if benchmark.unfinished:
        click.echo(f"These figures are partial: {benchmark.unfinished}.", err=True)
    result = stats(benchmark)
    warn_of_anomalies(benchmark.anomalies)
    say_json(result) if as_json else say(statistics_text(result))
