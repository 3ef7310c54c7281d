"""Turns LoCoMo's observations into reference memories, and its questions into their probing questions."""

import re
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from permem_gen.benchmark.formats.json_file import items, table, text
from permem_gen.benchmark.schema import Fact
from permem_gen.core.words import jaccard, words

_TURN_ID = re.compile(r"\bD:?0*(\d{1,9}):0*(\d{1,9})\b", re.IGNORECASE)
_ADVERSARIAL = "5"


class _Question(NamedTuple):
    question: str
    answer: str


class Annotations:
    """What one conversation's annotations say of one speaker."""

    def __init__(self, sample: dict[str, Any], speaker: str, odd: Counter[str]) -> None:
        self._observations, self._speaker, self._odd = table(sample.get("observation")), speaker, odd
        self._wordings: set[tuple[str, ...]] = set()
        self._count = 0
        self._questions: dict[str, list[_Question]] = defaultdict(list)
        self._unusable: Counter[str] = Counter()
        for item in map(table, items(sample.get("qa"))):
            question, evidence = _Question(text(item.get("question")), text(item.get("answer"))), item.get("evidence")
            if not all(question) or text(item.get("category")) == _ADVERSARIAL:
                self._unusable["questions not used, since they are adversarial or have no answer"] += 1
            elif len(ids := turn_ids(evidence)) == 1:
                self._questions[ids[0]].append(question)
            else:
                cause = "they rest on several turns" if ids else "their evidence is missing or malformed"
                self._unusable[f"questions not used, since {cause}"] += 1

    def facts(self, session: int, own_turns: dict[str, int]) -> tuple[list[Fact], list[str]]:
        """The session's reference memories, and the ids of those that point at no turn of the speaker's."""
        facts, ungrounded = [], []
        for item in items(table(self._observations.get(f"session_{session}_observation")).get(self._speaker)):
            statement, *evidence = items(item) or [None]
            wording = tuple(words(statement)) if isinstance(statement, str) else ()
            if not wording or wording in self._wordings:
                self._odd[f"observations left out as {'repeats' if wording else 'empty or unreadable'}"] += 1
                continue
            self._count += 1
            name, ids = f"f{self._count}", turn_ids(evidence)
            turn = next((own_turns[key] for key in ids if key in own_turns), None)
            if turn is None:
                cause = "is no turn of the speaker's in that session" if ids else "is missing or malformed"
                self._odd[f"observations not scored, since their evidence {cause}"] += 1
                ungrounded.append(name)
                continue
            self._wordings.add(wording)
            blank = {"probing_question": "", "answer": ""}
            facts.append(Fact(id=name, type="user_profile", fact=text(statement), evidence_turn=turn, **blank))
        for key, turn in own_turns.items():
            for question in self._questions.get(key, []):
                self._attach(question, turn, facts)
        return facts, ungrounded

    def count_shared(self, conversation: dict[str, Any]) -> None:
        """Count what could be given to neither speaker."""
        turns = (turn for value in conversation.values() if isinstance(value, list) for turn in value)
        known = {key for turn in turns for key in turn_ids(table(turn).get("dia_id"))}
        dangling = sum(len(questions) for key, questions in self._questions.items() if key not in known)
        self._odd.update(self._unusable + Counter({"questions not used, since their evidence is no turn": dangling}))
        self._odd["observations left out, since their session or speaker does not exist"] += sum(
            len(items(observations))
            for key, by_speaker in self._observations.items()
            for speaker, observations in table(by_speaker).items()
            if speaker not in speakers_of(conversation) or not conversation.get(key.removesuffix("_observation"))
        )

    def _attach(self, question: _Question, turn: int, facts: list[Fact]) -> None:
        """Give it to the likeliest observation of its turn that has no question yet."""
        free = [at for at, fact in enumerate(facts) if fact.evidence_turn == turn and not fact.probing_question]
        if not free:
            self._odd["questions not used, since no observation of their turn is left for them"] += 1
            return
        asked = set(words(" ".join(question)))
        at = max(free, key=lambda at: jaccard(asked, set(words(facts[at].fact))))
        facts[at] = facts[at].model_copy(update={"probing_question": question.question, "answer": question.answer})


def speakers_of(conversation: dict[str, Any]) -> list[str]:
    return [text(conversation.get(key)) for key in ("speaker_a", "speaker_b")]


def turn_ids(evidence: Any) -> list[str]:
    """Ids such as `D3:12`, however they are listed, joined or padded."""
    return list(dict.fromkeys(f"D{session}:{turn}" for session, turn in _TURN_ID.findall(str(evidence))))
