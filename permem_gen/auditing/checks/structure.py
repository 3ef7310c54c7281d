"""What `validate` finds, as a check of the audit."""

from collections.abc import Iterator

from permem_gen.auditing.checks.outcome import Flaw
from permem_gen.auditing.checks.parsed import UserText
from permem_gen.auditing.validation import problems_of


def broken(parsed: UserText) -> Iterator[Flaw]:
    for problem in problems_of(parsed.user, parsed.benchmark):
        yield Flaw([] if problem.session_id is None else [problem.session_id], problem.message, True)
    if parsed.benchmark._kind == "paper_layout":  # which lists no ungrounded facts, so its reader has set these aside
        for session in parsed.user.sessions:
            for name in session.ungrounded:
                yield Flaw([session.session_id], f"fact {name} points at no user turn", True)
