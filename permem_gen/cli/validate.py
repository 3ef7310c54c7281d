import click

from permem_gen.cli.shared import cutoffs_option, json_option, say, say_json, warn_of_anomalies
from permem_gen.core.errors import PermemError, Unfinished


@click.command()
@click.argument("bench")
@cutoffs_option
@json_option
def validate(bench: str, cutoffs: str | None, as_json: bool) -> None:
    """Check a benchmark's structure and ground truth.

    Exits with 1 if something is broken, and with 3 if the benchmark is sound but unfinished.
    """
    from permem_gen.auditing.validation import validate
    from permem_gen.benchmark.loading import load

    benchmark = load(bench, cutoffs=cutoffs)
    problems = validate(benchmark)
    warn_of_anomalies(benchmark.anomalies)
    valid = not problems and not benchmark.unfinished
    if as_json:
        say_json({"valid": valid, "unfinished": benchmark.unfinished or None, "problems": problems})
    elif problems or valid:
        say("\n".join(map(str, problems)) or f"{benchmark.name} is valid: {len(benchmark)} user(s).")
    if problems:
        raise PermemError(f"{benchmark.name} has {len(problems)} problem(s).")
    if benchmark.unfinished:
        raise Unfinished(f"What is there is sound, but {benchmark.unfinished}. Run `permem-gen generate` on it again.")
