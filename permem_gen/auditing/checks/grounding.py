"""Whether facts are said where the ground truth has them, and nowhere that it does not. It goes by shared words."""

import re
from collections import Counter
from collections.abc import Iterator, Set

from permem_gen.auditing.checks.outcome import Flaw, quoted
from permem_gen.auditing.checks.parsed import UserText, gist, rarest
from permem_gen.benchmark.schema import Fact, Session

_FAINT, _CLEAR = 0.25, 0.7
_FEWEST_STEMS, _TELLING_STEMS = 2, 3
_MOST_UNSAID = 0.2
_LASTING = re.compile(
    r"\b(?:I(?:['’]m| am) (?:\w+ly )?(?:allergic to|(?:an? )?(?:vegan|vegetarian|diabetic|celiac|coeliac|left-handed"
    r"|colou?r.?blind|deaf|blind|lactose.intolerant)\b)"
    r"|I(?: have|['’]ve got| was diagnosed with) (?:\w+ ){0,3}(?:allergy|diabetes|asthma|epilepsy|ADHD|disease)\b"
    r"|I (?:work as an?|live in|was born (?:in|on)|never (?:eat|drink)|don['’]t eat)\b"
    r"|my (?:name|birthday|blood type) is|for future reference|please remember)[^.!?\n]*",
    re.IGNORECASE,
)


def ungrounded(parsed: UserText) -> Iterator[Flaw]:
    for session in parsed.user.sessions:
        for name in session.ungrounded:
            yield Flaw([session.session_id], f"no user turn states fact {name}, so it is not scored")
    unsaid = [(session, fact) for session, fact in parsed.facts if not _is_said(parsed, session, fact)]
    # Where many facts share no words with their turns, the language or the style may be the cause.
    words_tell = len(unsaid) <= max(1, _MOST_UNSAID * len(parsed.facts))
    for session, fact in unsaid:
        turns, claim = [gist(turn.content) for turn in session.dialogue], parsed.claim(fact)
        if any(_states(parsed, fact, turn) for turn in turns):
            who, certain = "only the assistant states", True
        elif len(claim) >= _TELLING_STEMS and not any(claim & turn for turn in turns):
            who, certain = "no turn has a word of", True
        else:
            who, certain = "no user turn seems to state", False
        yield Flaw([session.session_id], f"{who} fact {fact.id}: {quoted(fact.fact)}", certain and words_tell)


def wrong_evidence(parsed: UserText) -> Iterator[Flaw]:
    for session, fact in parsed.facts:
        said = parsed.said[session.session_id]
        if fact.evidence_turn is None or (turn := said.get(fact.evidence_turn)) is None:
            continue
        where = f"fact {fact.id} points at turn {fact.evidence_turn}"
        has_digits = any(map(str.isdigit, session.dialogue[fact.evidence_turn].content))  # words have too many forms
        if not _hints(parsed, fact, turn):
            claim = parsed.claim(fact) | gist(fact.answer)
            shared = Counter({index: len(claim & other) for index, other in said.items()})
            [(best, most)] = shared.most_common(1)
            if _hints(parsed, fact, said[best]):
                certain = not claim & turn and most >= _TELLING_STEMS and bool(gist(fact.answer) & said[best])
                message = f"{where}, but seems said in turn {best}: {quoted(fact.fact)}"
                yield Flaw([session.session_id], message, certain or _states(parsed, fact, said[best]))
        elif (numbers := _numbers(gist(fact.answer))) and has_digits and not numbers & turn:
            yield Flaw([session.session_id], f"{where}, which has other numbers than {quoted(fact.answer)}")


def said_early(parsed: UserText) -> Iterator[Flaw]:
    for session, fact in parsed.facts:
        if (first := min(_sessions_that_state(parsed, session, fact), default=session.session_id)) < session.session_id:
            message = f"fact {fact.id} of session {session.session_id} seems said in session {first}"
            yield Flaw([first, session.session_id], f"{message}: {quoted(fact.fact)}")


def lasting_facts(parsed: UserText) -> Iterator[Flaw]:
    transient = [session for session in parsed.user.sessions if session.memory_required is False]
    for session in transient:
        if others := [fact for fact in session.gt_memory if not fact.aside]:
            yield Flaw([session.session_id], f"it has a reference memory: {quoted(others[0].fact)}", True)
        elif not session.gt_memory and (cue := _LASTING.search(_user_side(session))):
            yield Flaw([session.session_id], f"the user says {quoted(cue[0])}")
    numbers = {session.session_id for session in transient}
    for session, fact in parsed.facts:
        if fact.type == "user_profile" and (stating := _sessions_that_state(parsed, session, fact) & numbers):
            yield Flaw([min(stating)], f"it seems to state fact {fact.id}: {quoted(fact.fact)}")


def said_after_forgetting(parsed: UserText) -> Iterator[Flaw]:
    """A system that held such a fact would be faulted for what it was told again."""
    asked = {request.fact_id: s.session_id for s in parsed.user.sessions for request in s.forgets}
    for session, fact in parsed.facts:
        if fact.id in asked and (
            later := [n for n in _sessions_that_state(parsed, session, fact) if n > asked[fact.id]]
        ):
            message = f"fact {fact.id} was to be forgotten, and seems said again: {quoted(fact.fact)}"
            yield Flaw([asked[fact.id], min(later)], message)


def _user_side(session: Session) -> str:
    return "\n".join(turn.content for turn in session.dialogue if turn.role == "user")


def _is_said(parsed: UserText, session: Session, fact: Fact) -> bool:
    return any(_hints(parsed, fact, turn) for turn in parsed.said[session.session_id].values())


def _hints(parsed: UserText, fact: Fact, turn: Set[str]) -> bool:
    """A low bar, which most paraphrases clear."""
    claim, answer = parsed.claim(fact), gist(fact.answer)
    return len(claim & turn) >= _FAINT * len(claim) or 2 * len(answer & turn) >= max(1, len(answer))


def _states(parsed: UserText, fact: Fact, turn: Set[str]) -> bool:
    """A high bar, which talk on the same topic should not clear."""
    claim = parsed.claim(fact)
    return len(claim & turn) >= max(_FEWEST_STEMS, _CLEAR * len(claim)) and gist(fact.answer) & claim <= turn


def _sessions_that_state(parsed: UserText, home: Session, fact: Fact) -> set[int]:
    """Other than its own. Users do not talk like reference memories, so it is enough to say as much as that does."""
    answer = gist(fact.answer)
    claim = parsed.claim(fact) | answer
    as_said = max((claim & turn for turn in parsed.said[home.session_id].values()), key=len, default=claim)
    is_telling = len(as_said) >= _TELLING_STEMS and bool(as_said & answer)
    # A turn with most of some stems has one of their rarest, so only those turns are read.
    postings, own = parsed.turns_by_stem, parsed.claim(fact)
    stems = rarest(own, postings, 1 + int((1 - _CLEAR) * len(own) + 0.01)) + rarest(as_said, postings, 1)
    return {
        number
        for stem in stems
        for number, turn in postings.get(stem, [])
        if number != home.session_id and ((is_telling and as_said <= turn) or _states(parsed, fact, turn))
    }


def _numbers(stems: Set[str]) -> set[str]:
    return set(filter(str.isdigit, stems))
