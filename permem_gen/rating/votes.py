"""One rater's answer on one item, whoever the rater is."""

from typing import Literal, NamedTuple

from permem_gen.benchmark.schema import Rating, User
from permem_gen.generation.stages.quality import name_of, rate_dialogue, rate_profile, rate_skeleton
from permem_gen.llm.client import Client
from permem_gen.llm.forms import Verdict
from permem_gen.rating.sheets import Subject, session_of

RaterKind = Literal["human", "model", "benchmark"]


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
    label = await judge.at("label", session.session_id).fill(Verdict, "audit/label", dialogue=session.dialogue)
    return Vote(subject, Rater("model", name_of(judge)), label.verdict, label.reason)
