"""The audit's checks as the page lists them."""

from typing import Any

from permem_gen.auditing.audit import Audit
from permem_gen.auditing.checks.outcome import Check

_MOST_FINDINGS = 200
# A check's title names the flaw that it looks for, which misleads beside "passed".
_WHEN_PASSED = {
    "length": "A session's length does not give its label away",
    "domain": "A session's domain does not give its label away",
    "position": "A session's place in the history does not give its label away",
    "domain_labels": "A domain's label differs from user to user",
    "structure": "The structure is sound",
    "ungrounded": "The user states every fact",
    "evidence": "Every fact points at the turn that states it",
    "duplicates": "No fact repeats another",
    "contradictions": "No fact contradicts another",
    "said_early": "No fact is said before its session",
    "lasting_facts": "Transient sessions hold no stray lasting fact",
    "forgotten": "No fact is said again after a request to forget it",
    "role_confusion": "User and assistant keep to their roles",
    "leaked_prompts": "No prompt text leaked into a dialogue",
    "markup": "No reasoning markup or chat-template token is in a dialogue",
    "language": "The text is in one language",
    "repeated_dialogues": "No dialogue repeats another",
    "stock_openings": "Sessions open in varied ways",
    "profile_diversity": "Users differ in what they need",
}


def listed_checks(audit: Audit) -> list[dict[str, Any]]:
    return [
        check.model_dump(include={"name", "status", "value", "summary"})
        | {"title": _title(check), "findings": check.findings[:_MOST_FINDINGS]}
        | {"unlisted": len(check.findings[_MOST_FINDINGS:])}
        for check in audit.checks
    ]


def _title(check: Check) -> str:
    if check.status == "pass":
        return _WHEN_PASSED.get(check.name, f"Not found: {check.title}")
    if check.status == "info" and check.name == "words":
        return "How well one session's words predict its label"
    return check.title
