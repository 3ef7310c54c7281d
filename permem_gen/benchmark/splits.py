"""Who is held out: the groups of users who must stay together, their splits, and their folds."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar, get_args

from permem_gen.benchmark.fingerprint import SAME_USER, user_fingerprints
from permem_gen.benchmark.schema import User

T = TypeVar("T")
Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

_FINGERPRINTS_COMPARED = 16
_SPLIT_OF_TENTH: dict[int, Split] = {8: "validation", 9: "test"}


def groups_of(users: Iterable[User]) -> list[list[str]]:
    """Twins share a group, and so do the speakers of one conversation and the copies of one user."""
    first_with: dict[str, str] = {}
    group_of: dict[str, list[str]] = {}
    for user in users:
        group = group_of[user.id] = [user.id]
        for kind in user_fingerprints(user):
            lowest = sorted(kind)[:_FINGERPRINTS_COMPARED]  # two users share these as often as they share any
            for other, shared in Counter(first_with.setdefault(mark, user.id) for mark in lowest).items():
                if shared > SAME_USER * len(lowest) and group_of[other] is not group:
                    group += group_of[other]
                    group_of |= dict.fromkeys(group_of[other], group)
    return sorted(sorted(group) for user, group in group_of.items() if user == group[0])


def group_by_user(users: Iterable[User]) -> dict[str, list[str]]:
    return {user: group for group in groups_of(users) for user in group}


def splits_of(groups: Sequence[list[str]]) -> dict[str, Split]:
    """About 80, 10 and 10 percent, by a hash of each group's first id, so that adding users moves next to nobody.

    A split that would be empty takes a group from the largest.
    """
    members: dict[Split, list[list[str]]] = {"train": [], "test": [], "validation": []}
    for group in sorted(groups, key=_hash):
        members[_SPLIT_OF_TENTH.get(_hash(group) % 10, "train")].append(group)
    for own in members.values():
        if not own and len(largest := max(members.values(), key=len)) > 1:
            own.append(largest.pop())
    return {user: split for split, own in members.items() for group in own for user in group}


def folds_of(groups: Sequence[Sequence[T]], most: int = 8) -> list[list[T]]:
    """What each fold leaves out: whole groups, in their order, one apiece until there are more groups than folds."""
    count = min(most, len(groups))
    parts = (groups[part * len(groups) // count : (part + 1) * len(groups) // count] for part in range(count))
    return [[member for group in part for member in group] for part in parts]


def _hash(group: list[str]) -> int:
    return int(hashlib.sha256(group[0].encode()).hexdigest(), 16)
