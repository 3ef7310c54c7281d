"""Keeps one user's facts distinct."""

from dataclasses import dataclass, field
from typing import Any

from permem_gen.benchmark.formats.run.plan import Point
from permem_gen.benchmark.schema import Fact, FactType
from permem_gen.core.words import says_the_same, word_set, words

_MOST_SHOWN = 30


def lasting_facts(facts: list[Fact]) -> list[str]:
    """The latest, for a planner to neither repeat nor contradict."""
    superseded = {fact.supersedes for fact in facts}
    return [fact.fact for fact in facts if fact.type == "user_profile" and fact.id not in superseded][-_MOST_SHOWN:]


@dataclass
class DistinctFacts:
    """One user's facts so far. It numbers new ones, and admits none twice."""

    facts: list[Fact]
    dropped: int = field(default=0, init=False)

    def add(self, draft: Any, kind: FactType, replaces: Fact | None = None, *, aside: bool = False) -> Point | None:
        question = replaces.probing_question if replaces else draft.probing_question
        others = [fact for fact in self.facts if fact != replaces]
        alike = (f.probing_question for f in others if word_set(f.probing_question) == word_set(question))
        repeats = any(says_the_same(draft.fact, f.fact) for f in others) or words(question) in map(words, alike)
        unchanged = replaces and (
            words(draft.answer) == words(replaces.answer) or words(draft.fact) == words(replaces.fact)
        )
        if repeats or unchanged:
            self.dropped += 1
            return None
        fact = Fact(
            id=f"f{1 + max((int(known.id[1:]) for known in self.facts), default=0)}",
            aside=aside,
            type=kind,
            fact=draft.fact,
            probing_question=question,
            answer=draft.answer,
            supersedes=replaces.id if replaces else None,
        )
        self.facts.append(fact)
        return Point(text=fact.fact, fact=fact, said=getattr(draft, "said", ""))
