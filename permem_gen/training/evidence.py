"""What a user's reference memories can teach: where each is said, when it is needed, and how to word it."""

import re
from collections import Counter
from collections.abc import Sequence

from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.language import FUNCTION_WORDS, sentences
from permem_gen.core.words import word_set
from permem_gen.scoring.lives import lives
from permem_gen.scoring.probes import askable

_NAME = re.compile(r"(?:[A-Z][\w-]+ ){0,2}[A-Z][\w-]+")


def stating_turn(fact: Fact, session: Session, embedder: Embedder) -> int | None:
    """Counted among the user's turns. Where the benchmark does not say, the one most like the fact."""
    turns = [index for index, turn in enumerate(session.dialogue) if turn.role == "user"]
    if fact.evidence_turn in turns:
        return turns.index(fact.evidence_turn)
    return next(iter(embedder.nearest(fact.fact, [session.dialogue[index].content for index in turns], 1)), None)


def stating_sentence(fact: Fact, session: Session, embedder: Embedder) -> str | None:
    """Of the turn that states it, the sentence with the most of its words and of its answer's."""
    if (turn := stating_turn(fact, session, embedder)) is None:
        return None
    said = [one.content for one in session.dialogue if one.role == "user"][turn]
    return max(sentences(said), key=lambda one: _share_in(one, [fact.fact, fact.answer]), default=None)


def _share_in(sentence: str, texts: Sequence[str]) -> float:
    wanted = (word_set(text) - FUNCTION_WORDS for text in texts)
    return sum(len(own & word_set(sentence)) / len(own) for own in wanted if own)


def questions_after(user: User) -> list[list[Fact]]:
    """For each session, the facts that are needed once it is over and that have a probing question."""
    needed: list[list[Fact]] = [[] for _ in user.sessions]
    for life in askable(lives(user, len(user.sessions), "exact")):
        for now in life.checks:
            needed[now].append(life.fact)
    return needed


def nameless(user: User) -> dict[str, str]:
    """Each fact by its id, saying "the user" for their name. A chat seldom gives it, so a writer would invent one."""
    openings = Counter(found[0] for fact in user.facts if (found := _NAME.match(fact.fact)))
    name, uses = (openings.most_common(1) or [("", 0)])[0]
    if name in ("The", "User", "They", "He", "She", "My") or uses < max(2, len(user.facts) / 3):
        return {fact.id: fact.fact for fact in user.facts}
    named = re.compile(rf"\b{re.escape(name)}\b")
    return {f.id: named.sub(lambda found: "the user" if found.start() else "The user", f.fact) for f in user.facts}
