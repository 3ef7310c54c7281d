"""Facts that repeat or contradict one that still holds."""

from collections.abc import Iterator
from dataclasses import dataclass

from permem_gen.auditing.checks.outcome import Flaw, quoted
from permem_gen.auditing.checks.parsed import UserText, gist, rarest
from permem_gen.benchmark.schema import Fact, Session
from permem_gen.core.words import jaccard, words

_ALIKE = 0.75
_NEGATIONS = gist("no not never longer cannot isn't doesn't don't didn't hasn't won't wasn't")


@dataclass(frozen=True)
class _Statement:
    session: Session
    fact: Fact
    claim: frozenset[str]
    question: list[str]
    answer: frozenset[str]


def duplicates(parsed: UserText) -> Iterator[Flaw]:
    for old, new in _holding_together(parsed):
        same_answer = _same_answer(old, new) and old.claim & _NEGATIONS == new.claim & _NEGATIONS
        identical = words(old.fact.fact) == words(new.fact.fact)
        if identical or (same_answer and (_same_question(old, new) or jaccard(old.claim, new.claim) >= _ALIKE)):
            yield _flaw(old, "repeats", new, certain=identical)


def contradictions(parsed: UserText) -> Iterator[Flaw]:
    for old, new in _holding_together(parsed):
        difference = old.claim ^ new.claim
        negated = bool(difference) and difference <= _NEGATIONS
        if negated or (_same_question(old, new) and not _same_answer(old, new)):
            yield _flaw(old, "contradicts", new, certain=True)
        elif not _same_answer(old, new) and _same_but_for_the_answer(old, new):
            yield _flaw(old, "may contradict", new, certain=False)


def _holding_together(parsed: UserText) -> Iterator[tuple[_Statement, _Statement]]:
    """Each fact with the earlier ones that still hold, and that share its question or one of its rarer stems."""
    project_end = {(s.domain, s.project_id): s.session_id for s in parsed.user.sessions}
    earlier: list[_Statement] = []
    places: dict[str, list[int]] = {}
    ended: set[str | None] = set()
    for session in parsed.user.sessions:
        ended |= {fact.supersedes for fact in session.gt_memory} | {request.fact_id for request in session.forgets}
        for fact in session.gt_memory:
            new = _Statement(session, fact, parsed.claim(fact), words(fact.probing_question), gist(fact.answer))
            wholes = [f"fact {words(fact.fact)}", *([f"question {new.question}"] if new.question else [])]
            parts = (new.claim - _NEGATIONS, new.claim - _NEGATIONS - new.answer)
            keys = [*wholes, *(stem for part in parts for stem in rarest(part, places, len(part) // 3 + 1))]
            for place in sorted({place for key in keys for place in places.get(key, [])}):
                old = earlier[place]
                last = project_end[old.session.domain, old.session.project_id]
                if old.fact.id not in ended and (old.fact.type == "user_profile" or last >= session.session_id):
                    yield old, new
            for key in [*wholes, *new.claim]:
                places.setdefault(key, []).append(len(earlier))
            earlier.append(new)


def _same_question(old: _Statement, new: _Statement) -> bool:
    """Two projects may both ask "What is the budget?"."""
    one_scope = "user_profile" in (old.fact.type, new.fact.type) or old.session.domain == new.session.domain
    return one_scope and bool(old.question) and old.question == new.question


def _same_answer(old: _Statement, new: _Statement) -> bool:
    return old.answer <= new.answer or new.answer <= old.answer


def _same_but_for_the_answer(old: _Statement, new: _Statement) -> bool:
    answers = old.answer | new.answer
    return len(old.claim - answers) > 1 and jaccard(old.claim - answers, new.claim - answers) >= _ALIKE


def _flaw(old: _Statement, verb: str, new: _Statement, *, certain: bool) -> Flaw:
    message = f"fact {new.fact.id} {quoted(new.fact.fact)} {verb} {old.fact.id} {quoted(old.fact.fact)}"
    return Flaw(sorted({old.session.session_id, new.session.session_id}), message, certain)
