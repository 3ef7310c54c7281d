"""An audit as plain text."""

from permem_gen.auditing.audit import Audit
from permem_gen.auditing.checks.outcome import Check, Finding

_FINDINGS_SHOWN = 10
_SESSIONS_SHOWN = 12


def audit_text(audit: Audit) -> str:
    return "\n".join(line for check in audit.checks for line in _lines(check))


def _lines(check: Check) -> list[str]:
    status = check.status.upper() if check.status in ("fail", "warn") else check.status
    details = [f"{_place(finding)}: {finding.message}" for finding in check.findings[:_FINDINGS_SHOWN]]
    if unlisted := len(check.findings[_FINDINGS_SHOWN:]):
        details.append(f"and {unlisted:,} more, which --json lists")
    return [f"{status:<8}{check.title}. {check.summary}", *(f"{'':<10}{detail}" for detail in details)]


def _place(finding: Finding) -> str:
    ids = finding.session_ids
    if not ids:
        return finding.user
    more = f" and {len(ids) - _SESSIONS_SHOWN} more" if len(ids) > _SESSIONS_SHOWN else ""
    return f"{finding.user}, session{'s' if len(ids) > 1 else ''} {', '.join(map(str, ids[:_SESSIONS_SHOWN]))}{more}"
