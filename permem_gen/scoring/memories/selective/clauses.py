"""Cuts what a user wrote into clauses, which are the pieces that the memory keeps or drops."""

import re
from dataclasses import dataclass

from permem_gen.core.language import sentences
from permem_gen.scoring.memories.selective.cues import SPEAKER, essential_in

# Many people type without capitals, and the sentence splitter then sees no end.
_END_BEFORE_LOWER_CASE = re.compile(r"(?<=\w\w[.!?])(?<!\betc\.)(?<!\bvs\.)(?<!\bapprox\.)\s+(?=[a-z])")
# Short items mean nothing without the line that leads into them, and nor does a clause without its condition.
_LIST = re.compile(r":[ \t]*\r?\n((?:[ \t]{0,8}(?:[-*•]|\d\d?[.)]) +\S[^\n]{0,40}(?:\n|$))+)")
_CONDITIONAL = {"if", "unless", "suppose", "supposing", "imagine"}
_JOINING_WORDS = "and|but|so|because|since|as|though|although|yet|while|which|I|we"
_BREAK = re.compile(rf"(?:(?<=[;–—])|(?<= -))\s+|(?<=,)\s+(?=(?:{_JOINING_WORDS})\b)", re.I)
_BREAK_IN_A_RUN_ON = re.compile(r"\s+(?=(?:and|but|so|because|oh|also)\b)|(?<=,)\s+", re.I)
_FEWEST_WORDS, _RUN_ON_WORDS, _MOST_WORDS = 4, 28, 60
_MOST_CHARACTERS = 600  # for text with few spaces
MOST_CLAUSES = 200


@dataclass(frozen=True)
class Clause:
    message: int
    sentence: int
    """Counted through the whole chat."""
    text: str


def clauses_of(messages: list[str]) -> list[Clause]:
    """A very long chat, such as one with a pasted document, gives those of its clauses in which the user speaks."""
    said = [(index, sentence) for index, message in enumerate(messages) for sentence in _sentences(message)]
    found = [Clause(index, n, text) for n, (index, sentence) in enumerate(said) for text in _parts(sentence)]
    ranks = [(not essential_in(clause.text), not SPEAKER.search(clause.text)) for clause in found]
    return [found[at] for at in sorted(sorted(range(len(found)), key=ranks.__getitem__)[:MOST_CLAUSES])]


def _sentences(message: str) -> list[str]:
    return [
        own
        for sentence in sentences(_LIST.sub(_on_one_line, message))
        for own in _END_BEFORE_LOWER_CASE.split(sentence)
    ]


def _on_one_line(items: re.Match[str]) -> str:
    return ": " + ", ".join(line.split(maxsplit=1)[1].strip() for line in items[1].splitlines()) + "\n"


def _parts(sentence: str) -> list[str]:
    parts = []
    for part in _joined(_BREAK.split(" ".join(sentence.split())), _FEWEST_WORDS):
        long = len(part.split()) > _RUN_ON_WORDS
        for piece in _joined(_BREAK_IN_A_RUN_ON.split(part), 2 * _FEWEST_WORDS) if long else [part]:
            each = piece.split()
            parts += [" ".join(each[start : start + _MOST_WORDS]) for start in range(0, len(each), _MOST_WORDS)]
    return [part[start : start + _MOST_CHARACTERS] for part in parts for start in range(0, len(part), _MOST_CHARACTERS)]


def _joined(pieces: list[str], fewest_words: int) -> list[str]:
    joined: list[list[str]] = []
    for piece in map(str.split, pieces):
        conditional = len(joined) == 1 and joined[0][0].lower() in _CONDITIONAL and len(joined[0]) < _RUN_ON_WORDS
        if joined and (conditional or len(joined[-1]) < fewest_words or len(piece) < _FEWEST_WORDS):
            joined[-1] += piece
        else:
            joined.append(piece)
    return [" ".join(piece) for piece in joined]
