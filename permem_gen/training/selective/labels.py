"""Turns a user's reference memories into examples of clauses that are worth keeping, and clauses that are not."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, vstack

from permem_gen.benchmark.schema import Fact, FactType, Session, User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.seeds import dice
from permem_gen.scoring.gates.recurrence.reading import stems
from permem_gen.scoring.linear import Flags
from permem_gen.scoring.memories.selective.clauses import Clause
from permem_gen.scoring.memories.selective.features import clause_features

WRITTEN_EXAMPLES = Path(__file__).with_name("examples.txt")

_ANSWER_WEIGHT = 0.7
_NEEDED_AS_CONTEXT = 0.3  # of the fact's words, in a second clause
_MARKS: dict[str, FactType | None] = {"+": "user_profile", ">": "ongoing_state", "-": None}
_COPIES = 2
_FIRST_PERSON = [
    (r"^The user has (?:chosen|picked|settled on)", "I'll go with", "I'm going with", "I will take", "Let's use"),
    (r"^The user (?:has decided|plans|intends) to", "I'll", "I will", "I'm going to"),
    (r"^The user has decided that ", ""),
    (r"^The user has set", "I'll set", "I'm setting", "I'm putting"),
    (r"^The user['’]s", "My"),
    (r"^The user is", "I am"),
    (r"^The user has", "I have"),
    (r"^The user does", "I do"),
    (r"^The user ((?:always|never|only|\w+ly) )?(\w+?)(?:(?<=[hxo])es|(?<!s)s)?\b", r"I \1\2"),
    (r"\b(?:his|her|their|the user['’]s)\b", "my"),
    (r"\b(?:he|she)\b", "I"),
]


@dataclass(frozen=True)
class ClauseExamples:
    features: csr_array
    lasting: Flags
    ongoing: Flags
    in_project: Flags


def joined(parts: list[ClauseExamples]) -> ClauseExamples:
    flags = ([getattr(part, name) for part in parts] for name in ("lasting", "ongoing", "in_project"))
    return ClauseExamples(vstack([part.features for part in parts], format="csr"), *map(np.concatenate, flags))


def spoken_examples(user: User, clauses: list[list[Clause]], embedder: Embedder) -> ClauseExamples:
    """`clauses` are each session's."""
    return joined([_of_session(s, own, embedder) for s, own in zip(user.sessions, clauses, strict=True) if own])


def restated_examples(user: User, clauses: list[list[Clause]], embedder: Embedder) -> list[ClauseExamples]:
    """Each fact as the user might have put it plainly, anywhere in any of their chats.

    A benchmark's facts tend to come in one kind of wording and at one point of a chat, and real ones do not.
    """
    chance, chats = dice(0, "restated", user.id), list(filter(None, clauses))
    facts = [fact for fact in user.facts if fact.fact.startswith("The user")]
    return [_planted(_in_first_person(fact.fact, chance), fact.type, chats, chance, embedder) for fact in facts]


def written_examples(chats: list[list[Clause]], embedder: Embedder) -> list[ClauseExamples]:
    """The marked lines of a shipped file, each put into some of the chats."""
    chance = dice(0, "written")
    lines = [line for line in WRITTEN_EXAMPLES.read_text(encoding="utf-8").splitlines()[2:] if line]
    return [_planted(line[2:], _MARKS[line[0]], chats, chance, embedder) for line in lines * _COPIES]


def _of_session(session: Session, clauses: list[Clause], embedder: Embedder) -> ClauseExamples:
    lasting, ongoing = np.zeros((2, len(clauses)), dtype=bool)
    for fact in session.gt_memory:
        (lasting if fact.type == "user_profile" else ongoing)[stating(fact, session, clauses, embedder)] = True
    in_project = np.full(len(clauses), session.project_id is not None)
    return ClauseExamples(clause_features(clauses, embedder), lasting, ongoing, in_project)


def stating(fact: Fact, session: Session, clauses: list[Clause], embedder: Embedder) -> list[int]:
    """The clause that best states the fact, and one more if that has much of the rest of it."""
    turns = [index for index, turn in enumerate(session.dialogue) if turn.role == "user"]
    places = [at for at, clause in enumerate(clauses) if turns[clause.message] == fact.evidence_turn]
    said = {at: stems(clauses[at].text) for at in places or range(len(clauses))}
    wanted, answer = stems(fact.fact) - {"user"}, stems(fact.answer)
    cosines = embedder([clause.text for clause in clauses]) @ embedder([fact.fact])[0]

    def share(at: int, terms: set[str]) -> float:
        return len(said[at] & terms) / max(1, len(terms))

    best = max(said, key=lambda at: cosines[at] + share(at, wanted) + _ANSWER_WEIGHT * share(at, answer))
    rest = wanted - said[best]
    second = max(said, key=lambda at: share(at, rest))
    return [best, second] if len(said[second] & rest) >= max(2, _NEEDED_AS_CONTEXT * len(wanted)) else [best]


def _in_first_person(fact: str, chance: random.Random) -> str:
    for pattern, *wordings in _FIRST_PERSON:
        fact = re.sub(pattern, chance.choice(wordings), fact)
    return fact


def _planted(
    text: str, kind: FactType | None, chats: list[list[Clause]], chance: random.Random, embedder: Embedder
) -> ClauseExamples:
    chat = chance.choice(chats)
    at = chance.randrange(len(chat))
    features = clause_features([*chat[:at], replace(chat[at], sentence=-1, text=text), *chat[at:]], embedder)[[at]]
    flags = (kind == "user_profile", kind == "ongoing_state", kind != "user_profile")
    return ClauseExamples(features, *(np.array([flag]) for flag in flags))
