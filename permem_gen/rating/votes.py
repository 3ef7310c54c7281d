"""One rater's answer on one item, whoever the rater is."""

from typing import Any, Literal, NamedTuple

from permem_gen.benchmark.schema import Rating, User
from permem_gen.generation.stages.quality import name_of, rate_dialogue, rate_profile, rate_skeleton
from permem_gen.llm.client import Client
from permem_gen.llm.forms import Verdict
from permem_gen.rating.sheets import Subject, session_of

RaterKind = Literal["human", "model", "benchmark"]
_CHATS_SHOWN = 120


class Rater(NamedTuple):
    kind: RaterKind
    name: str

    def __str__(self) -> str:
        return "the benchmark's labels" if self.kind == "benchmark" else f"{self.kind}: {self.name}"


class Vote(NamedTuple):
    subject: Subject
    rater: Rater
    yes: bool
    """Pass, or store."""
    comment: str = ""


def vote_of(rating: Rating) -> Vote:
    subject = Subject(rating.item, rating.user, rating.session_id)
    return Vote(subject, Rater(rating.rater_kind, rating.rater), rating.passed, rating.reason)


async def ask(judge: Client, subject: Subject, user: User) -> Vote:
    """The judge is shown what a person would be."""
    if subject.session_id is None:
        return vote_of(await (rate_profile if subject.task == "profile" else rate_skeleton)(user, judge))
    session = session_of(subject, user)
    if subject.task == "dialogue":
        return vote_of(await rate_dialogue(user, session, judge))
    values: dict[str, Any] = {"dialogue": session.dialogue}
    if subject.task == "history":
        first = max(0, min(user.sessions.index(session) - _CHATS_SHOWN // 2, len(user.sessions) - _CHATS_SHOWN))
        values |= {"chats": user.sessions[first : first + _CHATS_SHOWN], "number": session.session_id}
    label = await judge.at(subject.task, session.session_id).fill(Verdict, f"audit/{subject.task}", **values)
    return Vote(subject, Rater("model", name_of(judge)), label.verdict, label.reason)
