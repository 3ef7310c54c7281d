"""How much of a benchmark a score covers."""

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import User
from permem_gen.report.wording import counted, listed

Scope = frozenset[tuple[str, int]]
"""Users, each with the number of their sessions that were scored. Those are always the first."""

_MOST_NAMED = 4


class Coverage:
    def __init__(self, benchmark: Benchmark) -> None:
        self.benchmark = benchmark
        self._outlines: dict[str, User] = {}

    def outline(self, user_id: str, sessions: int | None = None) -> User:
        """The user with labels but no text, which is small enough to keep."""
        if user_id not in self._outlines:
            user = self.benchmark[user_id]
            bare = [session.model_copy(update={"dialogue": [], "gt_memory": []}) for session in user.sessions]
            self._outlines[user_id] = user.model_copy(update={"sessions": bare})
        user = self._outlines[user_id]
        return user.model_copy(update={"sessions": user.sessions[:sessions]})

    def text(self, scope: Scope, missing_scores: int = 0) -> str:
        """It begins with "partial" or with "complete". The page goes by that word."""
        total = len(self.benchmark)
        users = f"all {total:,} users" if total > 1 else "the one user"
        if len(scope) < total:
            names = f" ({listed(sorted(user for user, _ in scope))})" if 0 < len(scope) <= _MOST_NAMED else ""
            users = f"{len(scope):,} of {total:,} users{names}"
        gaps = self._cuts(scope)
        if missing_scores:
            gaps.append(f"{counted(missing_scores, 'score')} missing")
        if self.benchmark.unfinished:
            gaps.append("the benchmark is unfinished")
        return f"{'partial' if gaps or len(scope) < total else 'complete'}: {', '.join([users, *gaps])}"

    def _cuts(self, scope: Scope) -> list[str]:
        """Read from the sessions and not from the flags, as `--sessions 1000` may cut nothing."""
        longest = max((sessions for _, sessions in scope), default=0)
        cuts = {}
        for user_id, sessions in sorted(scope):
            user = self.outline(user_id)
            if sessions < len(user.sessions):
                at_shift = sessions == len(user.before_shift().sessions)
                first = f"only each user's first {counted(longest, 'session')}"
                cuts["only the sessions before the shift (static)" if at_shift else first] = True
        return list(cuts)
