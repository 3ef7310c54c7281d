"""Chooses the users whose dialogues the page holds."""

from typing import NamedTuple

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import User
from permem_gen.core.records import Record
from permem_gen.core.seeds import dice
from permem_gen.report.document import packed

MOST_USERS = 200
MOST_BYTES = 80_000_000
"""Of dialogue, which is about 18M tokens of English."""

_BLURB_LENGTH = 500


class Card(Record):
    """What the page knows of a user before it unpacks them."""

    id: str
    blurb: str
    sessions: int
    long_horizon: int
    transient: int
    domains: int
    facts: int
    needs: list[str]
    """The domains that are long-horizon before the shift, which tell twins apart."""


class Shown(NamedTuple):
    card: Card
    payload: str


def shown_users(benchmark: Benchmark) -> list[Shown]:
    """All that fit, drawn in a seeded order and listed in the benchmark's. There is always one."""
    drawn = dice("report").sample(benchmark.user_ids, min(len(benchmark), MOST_USERS))
    shown: dict[str, Shown] = {}
    size = 0
    for user_id in drawn:
        user = benchmark[user_id]
        size += sum(len(turn.content.encode()) for session in user.sessions for turn in session.dialogue)
        if shown and size > MOST_BYTES:
            break
        shown[user_id] = Shown(_card(user), packed(user))
    return [shown[user_id] for user_id in benchmark.user_ids if user_id in shown]


def sample_note(shown: int, total: int) -> str:
    return (
        f"This report holds a seeded sample of {shown:,} of the {total:,} users, as a page takes at most {MOST_USERS} "
        f"users and {MOST_BYTES / 1e6:g} MB of dialogue. Statistics, audit and scores are not sampled."
    )


def _card(user: User) -> Card:
    labels = [session.memory_required for session in user.sessions]
    return Card(
        id=user.id,
        blurb=user.persona[:_BLURB_LENGTH],
        sessions=len(labels),
        long_horizon=labels.count(True),
        transient=labels.count(False),
        domains=len({session.domain for session in user.sessions}),
        facts=len(user.facts),
        needs=sorted({own.domain for own in user.before_shift().sessions if own.memory_required and own.domain}),
    )
