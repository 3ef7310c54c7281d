from typing import Any

import click

from permem_gen.cli.export import release_options
from permem_gen.cli.shared import cutoffs_option, json_option, say, say_json

_OUTCOMES = {
    "committed": "Published {address} ({visibility}).",
    "tagged": "The files were there already, so there is no new commit. Tagged {address} ({visibility}).",
    "unchanged": "{address} ({visibility}) already holds this release. Nothing was sent.",
    "dry_run": "These would go to {address} ({visibility}), replacing its last release. Nothing was sent.",
}


@click.command()
@click.argument("bench")
@click.argument("repo")
@click.option("--tag", metavar="TAG", required=True, help="Names this release for good, such as v1.0.")
@click.option("--public", is_flag=True, help="Let anyone see it. [default: private]")
@click.option("--dry-run", is_flag=True, help="List what would go, and send nothing.")
@release_options
@cutoffs_option
@json_option
def publish(bench: str, repo: str, cutoffs: str | None, as_json: bool, **options: Any) -> None:
    """Upload a release to the Hugging Face Hub, and tag it.

    REPO is owner/name, and HF_TOKEN must be allowed to write to it. The same command again finishes a broken upload.
    """
    from permem_gen.benchmark.loading import load
    from permem_gen.release.provenance import NO_LICENSE
    from permem_gen.release.publishing import publish

    result = publish(load(bench, cutoffs=cutoffs), repo, **options)
    if result.license == NO_LICENSE:
        click.echo("The card names no licence, so others cannot tell what they may do. --license sets one.", err=True)
    if result.private and options["public"]:
        click.echo(f"{repo} was private, and stays so. To open it and its history, use its settings page.", err=True)
    if as_json:
        return say_json(result)
    lines = [f"{size:>13,}  {path}" for path, size in result.files.items()]
    lines += [f"{'removed':>13}  {path}" for path in result.removed]
    summary = _OUTCOMES[result.outcome].format(
        address=result.address, visibility="private" if result.private else "public"
    )
    return say("\n".join([*lines, summary]))
