"""In which sessions each fact is needed. Sessions are counted by position, from 0."""

from dataclasses import dataclass, field

from permem_gen.benchmark.schema import Fact, User
from permem_gen.scoring.settings import RetentionProtocol

_CHECKPOINTS = 20


@dataclass(frozen=True)
class Lifetime:
    fact: Fact
    checks: list[int]
    """The sessions after which it must be held. The first is its own."""
    weight: int
    superseded: list[int]
    """The sessions in which it would still be needed, had it not been superseded."""
    forgotten: list[int] = field(default_factory=list)
    """The sessions in which holding it is a fault, as the user has asked for it to be forgotten."""


def lives(user: User, horizon: int, protocol: RetentionProtocol) -> list[Lifetime]:
    """Only the first `horizon` sessions are scored."""
    sessions = user.sessions
    project_end = {(s.domain, s.project_id): at for at, s in enumerate(sessions)}
    replaced_at = {f.supersedes: at for at, s in reversed(list(enumerate(sessions))) for f in s.gt_memory}
    forgotten_at = {request.fact_id: at for at, s in enumerate(sessions) for request in s.forgets}
    found = []
    for born, session in enumerate(sessions[:horizon]):
        for fact in session.gt_memory:
            last = born if session.project_id is None else project_end[session.domain, session.project_id]
            end = len(sessions) if fact.type == "user_profile" else last + 1
            forgotten = max(born + 1, forgotten_at.get(fact.id, len(sessions)))
            end = min(end, forgotten)
            if protocol == "reference":
                found.append(_sampled(fact, born, end - born, horizon))
                continue
            end = min(end, horizon)
            replaced = min(replaced_at.get(fact.id, end), end)
            if replaced > born:
                found.append(
                    Lifetime(
                        fact,
                        list(range(born, replaced)),
                        1,
                        list(range(replaced, end)),
                        list(range(forgotten, horizon)),
                    )
                )
    return found


def _sampled(fact: Fact, born: int, length: int, horizon: int) -> Lifetime:
    """As the paper's scripts have it: checkpoints are spread over the whole life, even where a prefix is scored."""
    count = min(_CHECKPOINTS, length)
    offsets = [round(index * (length - 1) / (count - 1)) for index in range(count)] if count > 1 else [0]
    return Lifetime(fact, [born + offset for offset in offsets if born + offset < horizon], round(length / count), [])
