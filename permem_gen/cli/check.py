from typing import Any

import click

from permem_gen.cli.scoring import gate_option, memory_option, timeout_option
from permem_gen.cli.shared import model_options, say
from permem_gen.core.errors import PermemError


@click.command()
@gate_option
@memory_option
@timeout_option
@model_options
def check(**options: Any) -> None:
    """Check that your gate or memory system keeps to the protocol."""
    from permem_gen.scoring.check import check

    findings = check(**options)
    for name, rules in findings.items():
        say("\n".join([name, *(f"  {'ok    ' if kept else 'FAILED'} {rule}" for rule, kept in rules)]))
    if failed := [name for name, rules in findings.items() if not all(kept for _, kept in rules)]:
        raise PermemError(f"{', '.join(failed)} broke the protocol, which docs/plugins.md describes.")
