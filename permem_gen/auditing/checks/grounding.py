"""Whether facts are said where the ground truth has them, and nowhere that it does not. It goes by shared words."""

import re
from collections import Counter
from collections.abc import Iterator, Set

from permem_gen.auditing.checks.outcome import Flaw, quoted
from permem_gen.auditing.checks.parsed import UserText, gist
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
        if not _hints(parsed, fact, turn):
            claim = parsed.claim(fact) | gist(fact.answer)
            shared = Counter({index: len(claim & other) for index, other in said.items()})
            [(best, most)] = shared.most_common(1)
            if _hints(parsed, fact, said[best]):
                certain = not claim & turn and most >= _TELLING_STEMS and bool(gist(fact.answer) & said[best])
                message = f"{where}, but seems said in turn {best}: {quoted(fact.fact)}"
                yield Flaw([session.session_id], message, certain or _states(parsed, fact, said[best]))
        elif (numbers := _numbers(gist(fact.answer))) and _numbers(turn) and not numbers & turn:
            yield Flaw([session.session_id], f"{where}, which has other numbers than {quoted(fact.answer)}")


def said_early(parsed: UserText) -> Iterator[Flaw]:
    for session, fact in parsed.facts:
        earlier = [s for s in parsed.user.sessions if s.session_id < session.session_id]
        if first := _first_to_state(parsed, session, fact, earlier):
            message = f"fact {fact.id} of session {session.session_id} seems said in session {first}"
            yield Flaw([first, session.session_id], f"{message}: {quoted(fact.fact)}")


def lasting_facts(parsed: UserText) -> Iterator[Flaw]:
    transient = [session for session in parsed.user.sessions if session.memory_required is False]
    for session in transient:
        if session.gt_memory:
            yield Flaw([session.session_id], f"it has a reference memory: {quoted(session.gt_memory[0].fact)}", True)
        elif cue := _LASTING.search("\n".join(turn.content for turn in session.dialogue if turn.role == "user")):
            yield Flaw([session.session_id], f"the user says {quoted(cue[0])}")
    for session, fact in parsed.facts:
        others = [s for s in transient if s is not session]
        if fact.type == "user_profile" and (number := _first_to_state(parsed, session, fact, others)):
            yield Flaw([number], f"it seems to state fact {fact.id}: {quoted(fact.fact)}")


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


def _first_to_state(parsed: UserText, home: Session, fact: Fact, sessions: list[Session]) -> int | None:
    """Users do not talk like reference memories, so it is also enough to say as much as the fact's own session does."""
    answer = gist(fact.answer)
    claim = parsed.claim(fact) | answer
    as_said = max((claim & turn for turn in parsed.said[home.session_id].values()), key=len, default=claim)
    is_telling = len(as_said) >= _TELLING_STEMS and bool(as_said & answer)
    for session in sessions:
        for turn in parsed.said[session.session_id].values():
            if (is_telling and as_said <= turn) or _states(parsed, fact, turn):
                return session.session_id
    return None


def _numbers(stems: Set[str]) -> set[str]:
    return set(filter(str.isdigit, stems))
