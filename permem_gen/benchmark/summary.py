"""A benchmark's size, as in the paper's table, and how much its users' profiles differ."""

from collections import defaultdict
from itertools import combinations
from statistics import fmean

from permem_gen.benchmark.loading import Source, load
from permem_gen.benchmark.schema import User
from permem_gen.core.display import Table
from permem_gen.core.records import Record
from permem_gen.core.tokens import count_tokens
from permem_gen.core.words import jaccard

Needs = set[tuple[str, bool | None]]


class Spread(Record):
    min: float
    max: float
    mean: float


class Statistics(Record):
    users: int
    static: dict[str, Spread]
    """Each measure over users, for the sessions before the shift."""
    dynamic: dict[str, Spread] | None
    """The same for all sessions. None if no user has a shift."""
    profile_similarity: Spread | None
    """Jaccard similarity of (domain, memory needed) pairs, over every two users. Lower is more diverse."""


def stats(benchmark: Source) -> Statistics:
    """Measure a benchmark's size, as in the paper's table, and its profile diversity.

    Args:
        benchmark: Anything that `load` takes.

    Returns:
        A record whose `static` and `dynamic` give the `min`, `max` and `mean` of each measure over users.
    """
    static: dict[str, list[float]] = defaultdict(list)
    dynamic: dict[str, list[float]] = defaultdict(list)
    profiles = []
    has_shift = False
    for user in load(benchmark):
        tokens = {s.session_id: sum(count_tokens(turn.content) for turn in s.dialogue) for s in user.sessions}
        for columns, view in ((static, user.before_shift()), (dynamic, user)):
            for measure, value in _measures(view, tokens).items():
                columns[measure].append(value)
        profiles.append(needs(user))
        has_shift |= user.shift is not None
    similarities = [jaccard(first, second) for first, second in combinations(profiles, 2)]
    return Statistics(
        users=len(profiles),
        static={measure: _spread(values) for measure, values in static.items()},
        dynamic={measure: _spread(values) for measure, values in dynamic.items()} if has_shift else None,
        profile_similarity=_spread(similarities) if similarities else None,
    )


def _measures(user: User, tokens: dict[int, int]) -> dict[str, float]:
    sessions = user.sessions
    if not sessions:
        return {}
    total = sum(tokens[session.session_id] for session in sessions)
    return {
        "sessions": len(sessions),
        "long_horizon_sessions": sum(bool(session.memory_required) for session in sessions),
        "months": max(session.month for session in sessions),
        "tokens": total,
        "tokens_per_session": total / len(sessions),
        "exchanges_per_session": fmean(session.exchanges for session in sessions),
        "reference_memories": len(user.facts),
        "superseded_facts": sum(fact.supersedes is not None for fact in user.facts),
        "asides": sum(fact.aside for fact in user.facts),
        "requests_to_forget": sum(len(session.forgets) for session in sessions),
        "ungrounded_facts": sum(len(session.ungrounded) for session in sessions),
    }


def _spread(values: list[float]) -> Spread:
    return Spread(min=min(values), max=max(values), mean=fmean(values))


def size_table(statistics: Statistics) -> Table:
    static, dynamic = statistics.static, statistics.dynamic
    variants = {"Static": static, "Dynamic": dynamic} if dynamic else {"All sessions": static}
    rows = [
        [measure.replace("_", " ").capitalize(), *(_spread_text(column.get(measure)) for column in variants.values())]
        for measure in dynamic or static
    ]
    return Table(["Measure", *variants], rows, title=f"Size per user, over {statistics.users}: mean (least to most)")


def statistics_text(statistics: Statistics) -> str:
    text = str(size_table(statistics))
    if similarity := statistics.profile_similarity:
        span = f"{similarity.mean:.2f} ({similarity.min:.2f} to {similarity.max:.2f})"
        return f"{text}\n\nProfile diversity (Jaccard similarity of two users; lower is more diverse): {span}"
    return text


def _spread_text(spread: Spread | None) -> str:
    if spread is None:
        return "-"
    least, most, mean = (f"{n:,.0f}" if n >= 100 or n == round(n) else f"{n:.1f}" for _, n in spread)
    return mean if least == most else f"{mean} ({least} to {most})"


def needs(user: User) -> Needs:
    """The user's domains before the shift, each with its label."""
    if user.profile:
        return {(entry.domain, entry.memory_required) for entry in user.profile if entry.accepted}
    return {(session.domain, session.memory_required) for session in user.before_shift().sessions}
