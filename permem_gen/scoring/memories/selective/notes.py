"""An entry of the selective memory: what is left of one message."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Set
from functools import cached_property
from itertools import groupby, pairwise

from pydantic import Field

from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.records import Record
from permem_gen.core.tokens import count_tokens
from permem_gen.core.words import words

_LEAD_IN = re.compile(
    r"^(?:(?:and|but|so|because|since|as|though|although|yet|also|oh|ok|okay|well|anyway|plus|by the way|btw|however"
    r"|for context|honestly|actually)[,:]? +){1,4}",
    re.I,
)
_POINTS_BACK = re.compile(r"^(?:\S+ ){0,7}?(?:it|its|them|they|he|she|him|her|his|there|this|these|those)\b", re.I)
_WORD = re.compile(r"[^\W\d_][\w'’-]{2,}|\S+")
_MOST_TOPIC_WORDS = 3


class NoteClause(Record):
    text: str = Field(min_length=1)
    place: int
    """Among the clauses of its message, as they were said."""
    sentence: int
    lasting: float
    """The chance that it states something that stays true of the user."""
    ongoing: float
    """The chance that it states where a project stands, if its chat is a step in one."""
    essential: bool
    topic: str
    """What an "it" or "she" in it stands for, to be shown once the clause before it has gone."""


class Note(Record):
    id: str
    chat: int
    """Counted from 1."""
    date: datetime.date
    clauses: list[NoteClause]
    clauses_said: int

    @cached_property
    def text(self) -> str:
        """The user's own words. Where clauses were dropped, what is left is closed up into sentences."""
        runs = groupby(enumerate(self.clauses), key=lambda numbered: numbered[1].place - numbered[0])
        return " ".join(self._passage([clause for _, clause in run]) for _, run in runs)

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text)

    def keeping(self, clauses: Iterable[NoteClause]) -> "Note":
        return Note(id=self.id, chat=self.chat, date=self.date, clauses=list(clauses), clauses_said=self.clauses_said)

    def without(self, places: Set[int]) -> "Note":
        return self.keeping(clause for clause in self.clauses if clause.place not in places) if places else self

    def _passage(self, run: list[NoteClause]) -> str:
        text = run[0].text
        for before, clause in pairwise(run):
            line_ended = clause.sentence != before.sentence and before.text[-1].isalnum()
            text += ("\n" if line_ended else " ") + clause.text
        if run[0].place:
            text = _LEAD_IN.sub("", text) or text
            text = f"({run[0].topic}) {text}" if run[0].topic else text
        if run[-1].place < self.clauses_said - 1 and text[-1] not in ".!?":
            text = text.rstrip(" ,;:–—-") + "."
        return text


def topic_of(clause: str, earlier: str, uses: Counter[str]) -> str:
    """For a clause that points back: the phrase of the `earlier` text whose words the chat `uses` most."""
    if not _POINTS_BACK.match(clause):
        return ""
    has = set(words(clause)) | FUNCTION_WORDS
    runs = groupby(_WORD.findall(earlier), key=lambda word: word[0].isalpha() and not set(words(word)) & has)
    phrases = [list(run)[-_MOST_TOPIC_WORDS:] for telling, run in runs if telling]

    def weight(phrase: list[str]) -> float:
        return sum((uses[word] - 0.5) * min(len(word), 7) for word in words(" ".join(phrase)))

    return " ".join(max(phrases, key=weight, default=[]))
