"""The checks of an audit that need a model: it reads every session, and each user's facts."""

from collections import Counter, defaultdict
from typing import Any

from pydantic import BaseModel

from permem_gen.auditing.checks.outcome import Check, Flaw, Topic, quoted
from permem_gen.benchmark.schema import Session, User
from permem_gen.core.records import Failure
from permem_gen.llm.client import Client, or_failure, together
from permem_gen.llm.forms import Verdict, narrowed, one_of

_UNGROUNDED = Topic("model_ungrounded", "Facts that the user does not state (model-judged)")
_CONTRADICTIONS = Topic("model_contradictions", "Contradictory facts (model-judged)")
_LASTING = Topic("model_lasting_facts", "Lasting facts in transient sessions (model-judged)")
_ROLES = Topic("model_role_confusion", "Role confusion or leaked prompt text (model-judged)")
_LANGUAGE = Topic("model_language", "Text in the wrong language (model-judged)")
_AMONG = {
    _UNGROUNDED: "facts",
    _CONTRADICTIONS: "users",
    _LASTING: "transient sessions",
    _ROLES: "sessions",
    _LANGUAGE: "sessions",
}
_CRITERIA = {"nothing_lasting": _LASTING, "in_role": _ROLES, "right_language": _LANGUAGE}

_Judged = list[tuple[Topic, Flaw | None]]
_OfUser = tuple[str, list[_Judged | Failure]]


class Review:
    """What the model has found so far. A call that fails leaves a failure, and neither a pass nor a finding."""

    def __init__(self, language: str | None) -> None:
        self._language = language
        self._judged: Counter[Topic] = Counter()
        self._flaws: dict[Topic, list[tuple[str, Flaw]]] = defaultdict(list)
        self.failures: dict[str, list[Failure]] = {}
        self.users = 0

    async def read(self, user: User, judge: Client) -> _OfUser:
        steps = [or_failure(self._session(s, judge.at(s.session_id)), "audit", s.session_id) for s in user.sessions]
        if len(user.facts) > 1:
            steps.append(or_failure(_facts(user, judge.at("facts")), "audit"))
        return user.id, await together(steps)

    def add(self, read: _OfUser) -> None:
        user, results = read
        self.users += 1
        for result in results:
            if isinstance(result, Failure):
                self.failures.setdefault(user, []).append(result)
                continue
            for topic, flaw in result:
                self._judged[topic] += 1
                self._flaws[topic] += [(user, flaw)] if flaw else []

    def checks(self) -> list[Check]:
        return [
            topic.of_flaws(self._flaws[topic], f"{self._judged[topic]:,} {among}")
            if self._judged[topic]
            else topic.skipped(f"The model judged no {among}.")
            for topic, among in _AMONG.items()
        ]

    async def _session(self, session: Session, judge: Client) -> _Judged:
        facts = {f"fact_{n}": fact for n, fact in enumerate(session.gt_memory, 1)}
        plain = session.memory_required is False and not any(fact.aside for fact in session.gt_memory)
        criteria = [name for name in _CRITERIA if name != "nothing_lasting" or plain]
        form = narrowed(BaseModel, **dict.fromkeys([*facts, *criteria], Verdict))
        values = {"dialogue": session.dialogue, "facts": facts, "criteria": criteria, "expected": self._language}
        judged: _Judged = []
        for name, answer in await judge.fill(form, "audit/session", **values):
            if fact := facts.get(name):
                message = f"fact {fact.id} {quoted(fact.fact)}: {answer.reason}"
                topic, flaw = _UNGROUNDED, Flaw([session.session_id], message, breaks_ground_truth=True)
            else:
                topic, flaw = _CRITERIA[name], Flaw([session.session_id], answer.reason)
            judged.append((topic, None if answer.verdict else flaw))
        return judged


async def _facts(user: User, judge: Client) -> _Judged:
    homes = {fact.id: session.session_id for session in user.sessions for fact in session.gt_memory}
    form = narrowed(Verdict, first=one_of(homes), second=one_of(homes))
    answer: Any = await judge.fill(form, "audit/facts", sessions=user.sessions)
    message = f"facts {answer.first} and {answer.second}: {answer.reason}"
    flaw = Flaw(sorted({homes[answer.first], homes[answer.second]}), message)
    return [(_CONTRADICTIONS, None if answer.verdict else flaw)]
