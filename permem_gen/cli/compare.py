import click

from permem_gen.cli.shared import json_option, say, say_json
from permem_gen.core.errors import InputError, PermemError


@click.command()
@click.argument("folders", nargs=-1, required=True, metavar="DIR...")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 1),
    metavar="X",
    help="Exit 1 if a score of the first DIR is below X, or missing.",
)
@json_option
def compare(folders: tuple[str, ...], fail_under: float | None, as_json: bool) -> None:
    """Rank the memory systems of several results folders, with paired intervals.

    The word baselines, as a DIR, adds the results that ship for `reference` and were scored as yours were.
    """
    from permem_gen.scoring.baselines import own_folders
    from permem_gen.scoring.comparison import compare
    from permem_gen.scoring.results import Results, budget_text

    own_paths, _ = own_folders(folders)
    if fail_under is not None and not own_paths:
        raise InputError("--fail-under checks your own results. Name their folder too.")
    comparison = compare(*folders)
    say_json(comparison) if as_json else say(str(comparison))
    if fail_under is not None:
        results = Results.load(own_paths[0])
        if results.failures:
            raise PermemError(f"{own_paths[0]} lacks scores, so it cannot pass. Run its `evaluate` command again.")
        for own in results.retention:
            if own.retention and not own.retention.value >= fail_under:
                raise PermemError(
                    f"{own.memory} behind {own.gate} retains {own.retention.value:.3f} at {budget_text(own)}, "
                    f"which is under {fail_under:g}."
                )
