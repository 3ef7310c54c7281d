"""Which users each model leaves out, and how a user is known again in any copy of the benchmark."""

from collections.abc import Iterable

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.benchmark.schema import User
from permem_gen.core.records import Record

_SAME_USER = 0.25  # strangers may share a stock phrase or two


class Split(Record):
    model: str
    left_out: list[str]


class Marks:
    """Fingerprints of whole chats, which both speakers share, and of facts, which outlive new dialogues."""

    def __init__(self, user: User) -> None:
        self._chats = {text_fingerprint(" ".join(turn.content for turn in s.dialogue)) for s in user.sessions}
        self._facts = {text_fingerprint(fact.fact) for fact in user.facts}
        self.all = self._chats | self._facts

    def match(self, theirs: set[str]) -> bool:
        return any(len(ours & theirs) > _SAME_USER * min(len(ours), len(theirs)) for ours in (self._chats, self._facts))


def kin(users: Iterable[User]) -> list[list[str]]:
    """Users who must stay on one side of a split, such as the two speakers of a conversation."""
    marks = {user.id: Marks(user) for user in users}
    groups: list[list[str]] = []
    for user, own in marks.items():
        if related := [group for group in groups if any(own.match(marks[other].all) for other in group)]:
            related[0] += [other for group in related[1:] for other in group] + [user]
            groups = [group for group in groups if group not in related[1:]]
        else:
            groups.append([user])
    return groups


def splits_of(groups: list[list[str]], folds: int, *, cross_fit: bool) -> list[Split]:
    """The first leaves out the first users, so that `--users` can score other systems on just those."""
    count = min(folds, len(groups))
    parts = [groups[part * len(groups) // count : (part + 1) * len(groups) // count] for part in range(count)]
    splits = [
        Split(model=f"fold-{number}", left_out=[user for group in part for user in group])
        for number, part in enumerate(parts, 1)
    ]
    return [*splits, Split(model="whole", left_out=[])] if cross_fit else splits[:1]
