"""Turns a user's reference memories into examples of clauses that are worth keeping, and clauses that are not."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, vstack

from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.seeds import dice
from permem_gen.scoring.gates.recurrence.reading import stems
from permem_gen.scoring.linear import Flags
from permem_gen.scoring.memories.selective.clauses import Clause
from permem_gen.scoring.memories.selective.features import clause_features

WRITTEN_EXAMPLES = Path(__file__).with_name("examples.txt")

_ANSWER_WEIGHT = 0.7
_NEEDED_AS_CONTEXT = 0.3  # of the fact's words, in a second clause
_FIRST_PERSON = [
    (r"^The user['’]s", "My"),
    (r"^The user is", "I am"),
    (r"^The user has", "I have"),
    (r"^The user does", "I do"),
    (r"^The user ((?:always|never|only|\w+ly) )?(\w+?)(?:(?<=[hxo])es|(?<!s)s)?\b", r"I \1\2"),
    (r"\b(?:his|her|their)\b", "my"),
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
    """Lasting facts are few, so each is also shown as the user might have put it plainly, in another of their chats."""
    chance, chats = dice(0, "restated", user.id), list(filter(None, clauses))
    facts = [fact.fact for fact in user.facts if fact.type == "user_profile" and fact.fact.startswith("The user")]
    return [_planted(_in_first_person(fact), True, chats, chance, embedder) for fact in facts]


def written_examples(chats: list[list[Clause]], embedder: Embedder) -> list[ClauseExamples]:
    """The lines of a shipped file, each put into one of the chats. `+` marks a lasting fact, and `-` a lookalike."""
    chance = dice(0, "written")
    lines = [line for line in WRITTEN_EXAMPLES.read_text(encoding="utf-8").splitlines() if line[:1] in ("+", "-")]
    return [_planted(line[2:], line[0] == "+", chats, chance, embedder) for line in lines]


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


def _in_first_person(fact: str) -> str:
    for pattern, replacement in _FIRST_PERSON:
        fact = re.sub(pattern, replacement, fact)
    return fact


def _planted(
    text: str, lasting: bool, chats: list[list[Clause]], chance: random.Random, embedder: Embedder
) -> ClauseExamples:
    chat = chance.choice(chats)
    at = chance.randrange(len(chat))
    planted = [*chat[:at], replace(chat[at], sentence=-1, text=text), *chat[at:]]
    no = np.array([False])
    return ClauseExamples(clause_features(planted, embedder)[[at]], np.array([lasting]), no, no)
