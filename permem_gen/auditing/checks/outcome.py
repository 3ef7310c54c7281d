"""What a check reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal, NamedTuple

from permem_gen.core.records import Record

Status = Literal["pass", "warn", "fail", "info", "skipped"]


class Finding(Record):
    user: str
    session_ids: list[int]
    message: str


class Check(Record):
    name: str
    title: str
    status: Status
    """`fail` is a shortcut or broken ground truth. `warn` is a suspicion, which someone should read."""
    value: float | None
    """An AUC, a share or a number of findings: the summary says which."""
    summary: str
    findings: list[Finding]


class Flaw(NamedTuple):
    """A finding within the user in hand."""

    session_ids: list[int]
    message: str
    breaks_ground_truth: bool = False


@dataclass(frozen=True)
class Topic:
    """What a check is about."""

    name: str
    title: str

    def check(self, status: Status, value: float | None, summary: str, findings: Iterable[Finding] = ()) -> Check:
        return Check(
            name=self.name, title=self.title, status=status, value=value, summary=summary, findings=list(findings)
        )

    def skipped(self, reason: str) -> Check:
        return self.check("skipped", None, reason)

    def of_flaws(self, flaws: Iterable[tuple[str, Flaw]], among: str) -> Check:
        """`flaws` come with their users, and `among` says what was read."""
        ordered = sorted(flaws, key=lambda pair: not pair[1].breaks_ground_truth)
        findings = [Finding(user=user, session_ids=flaw.session_ids, message=flaw.message) for user, flaw in ordered]
        if broken := sum(flaw.breaks_ground_truth for _, flaw in ordered):
            summary = f"{len(findings):,} in {among}; {broken:,} break(s) the ground truth."
            return self.check("fail", len(findings), summary, findings)
        summary = f"{len(findings):,} in {among}." if findings else f"None in {among}."
        return self.check("warn" if findings else "pass", len(findings), summary, findings)


def quoted(text: str) -> str:
    short = shorten(text, 120, placeholder="...")
    return f'"{text[:117] + short if short == "..." else short}"'
