"""Looks for shortcuts to a benchmark's labels and for flaws in its ground truth. It calls no model."""

from permem_gen.auditing.checks.gathered import Gathered, UserSearch, function
from permem_gen.auditing.checks.outcome import Check
from permem_gen.auditing.checks.registry import CHECKS
from permem_gen.benchmark.loading import Source, load
from permem_gen.core.records import Record


class Audit(Record):
    checks: list[Check]

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.status == "fail"]


def audit(benchmark: Source, *, language: str | None = None) -> Audit:
    """Run every check that needs no model.

    Args:
        benchmark: Anything that `load` takes.
        language: What the text should be in, where the benchmark does not say.

    Returns:
        A record with `checks`, and those of them that `failed`. Each has a `name`, `status`, `summary` and `findings`.
    """
    gathered = Gathered(load(benchmark), language, [check for check in CHECKS if isinstance(check, UserSearch)])
    return Audit(checks=[(function(check) if isinstance(check, str) else check)(gathered) for check in CHECKS])
