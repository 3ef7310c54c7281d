"""What tells one benchmark's content from another's, and one user from another in any copy of a benchmark."""

import hashlib
import json
from collections.abc import Iterable

from permem_gen.benchmark.schema import User
from permem_gen.core.words import words

SAME_USER = 0.25
"""Users who share more than this part of their fingerprints are related. Strangers may share a stock phrase or two."""

_VERSION = "2-"
_NEVER_SCORED = {"project_title", "event_id", "event_title", "event_description", "anchor_life_event"}
_NEVER_SCORED |= {"ungrounded", "cross_domain_links"}
_TELLING_WORDS = 4


def fingerprint(users: Iterable[User]) -> str:
    """Ties results and weights to their data. It covers every field that a score can depend on.

    Fields at their default are left out, so that adding one to the schema changes no stored fingerprint.
    """
    digest = hashlib.sha256()
    for user in users:
        shift = [part for each in user.shifts for part in (each.first_session, each.demoted_domain)] or None
        sessions = [s.model_dump(mode="json", exclude=_NEVER_SCORED, exclude_defaults=True) for s in user.sessions]
        digest.update(json.dumps([user.id, shift, sessions], sort_keys=True).encode())
    return _VERSION + digest.hexdigest()[:16]


def is_fingerprint_of(stored: str, users: Iterable[User]) -> bool:
    """It also knows the two narrower fingerprints of format 1: that of results, and that of trained weights."""
    if stored.startswith(_VERSION):
        return stored == fingerprint(users)
    of_results, of_weights = hashlib.sha256(), hashlib.sha256()
    for user in users:
        sessions = [
            [s.session_id, s.memory_required, [[f.id, f.fact] for f in s.gt_memory], [t.content for t in s.dialogue]]
            for s in user.sessions
        ]
        content = json.dumps([user.id, user.shift and user.shift.first_session, sessions]).encode()
        of_results.update(content)
        of_weights.update(hashlib.sha256(content).digest())
    return stored in (of_results.hexdigest()[:16], of_weights.hexdigest()[:16])


def text_fingerprint(text: str) -> str:
    """The same for every copy of a text, whatever became of its case, spacing and punctuation."""
    return hashlib.blake2b(" ".join(words(text)).encode(), digest_size=6).hexdigest()


def user_fingerprints(user: User) -> list[set[str]]:
    """By kind: whole chats; each chat's longest turn, which both speakers share; facts; and the twins' one persona."""
    dialogues = [[turn.content for turn in session.dialogue] for session in user.sessions]
    longest = [max(turns, key=len, default="") for turns in dialogues]
    kinds = [
        map(" ".join, dialogues),
        filter(_is_telling, longest),
        (fact.fact for fact in user.facts),
        [user.persona] if user.profile or _is_telling(user.persona) else [],  # LoCoMo's are just first names
    ]
    return [set(map(text_fingerprint, texts)) for texts in kinds]


def are_related(ours: list[set[str]], theirs: set[str]) -> bool:
    """`ours` are one user's fingerprints, and `theirs` all of another's, as they were stored."""
    return any(len(kind & theirs) > SAME_USER * min(len(kind), len(theirs)) for kind in ours)


def _is_telling(text: str) -> bool:
    return len(text.split()) >= _TELLING_WORDS
