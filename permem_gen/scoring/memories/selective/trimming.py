"""Fits notes into a budget, by dropping the clauses that are worth least for their length."""

import math
from functools import lru_cache

from permem_gen.core.tokens import count_tokens
from permem_gen.scoring.budget import TOKENS_PER_SLOT
from permem_gen.scoring.memories.selective.notes import Note
from permem_gen.scoring.memories.selective.state import SelectiveState

_LASTING_WEIGHT = 1.75  # beside a project fact, which is needed for far fewer sessions
_BENEFIT_OF_THE_DOUBT = 0.7  # an exponent, since people leave projects idle for longer than a benchmark's users do
_LASTING_HALF_LIFE = 300  # chats, so that old guesses do not fill a long history for good
_ESSENTIAL_WORTH = 100.0
_SAME_SENTENCE, _NEXT_SENTENCE = 0.25, 0.08  # the part of a clause's worth that one beside it has, as its context
_OVERHEAD = 4  # tokens, since a very short clause seldom makes sense without more

_tokens = lru_cache(maxsize=4096)(count_tokens)


def worths(note: Note, state: SelectiveState) -> list[float]:
    """Of each clause: how likely it is to be needed, and for how long."""
    lasting = _LASTING_WEIGHT * 0.5 ** ((state.chats_seen - note.chat) / _LASTING_HALF_LIFE)
    going, clauses = state.still_going(note) ** _BENEFIT_OF_THE_DOUBT, note.clauses
    own = [lasting * clause.lasting + going * clause.ongoing for clause in clauses]
    shared = list(own)
    for at in range(1, len(clauses)):
        if clauses[at].place == clauses[at - 1].place + 1:
            part = _SAME_SENTENCE if clauses[at].sentence == clauses[at - 1].sentence else _NEXT_SENTENCE
            shared[at - 1] += part * own[at]
            shared[at] += part * own[at - 1]
    return [_ESSENTIAL_WORTH * lasting if c.essential else worth for worth, c in zip(shared, clauses, strict=True)]


def within_tokens(state: SelectiveState, budget: int, *, by_clause: bool) -> list[Note]:
    notes = {note.id: note for note in state.notes}
    excess = sum(note.tokens for note in state.notes) - budget
    pieces = []
    for note in state.notes if excess > 0 else []:
        own = worths(note, state)
        if by_clause:
            lengths = [_OVERHEAD + _tokens(clause.text) for clause in note.clauses]
            pieces += [(w / n, note.id, {c.place}) for w, n, c in zip(own, lengths, note.clauses, strict=True)]
        else:
            pieces.append((sum(own) / (_OVERHEAD + note.tokens), note.id, {c.place for c in note.clauses}))
    for _, note_id, places in sorted(pieces, key=lambda piece: piece[0]):
        if excess <= 0:
            break
        before = notes[note_id]
        notes[note_id] = before.without(places)
        excess -= before.tokens - notes[note_id].tokens
    return [note for note in notes.values() if note.clauses]


def within_entries(state: SelectiveState, budget: int) -> list[Note]:
    """Whole notes go, since a shorter one is no fewer."""
    slots = {note.id: max(1, math.ceil(note.tokens / TOKENS_PER_SLOT)) for note in state.notes}
    excess = sum(slots.values()) - budget
    for note in sorted(state.notes, key=lambda note: sum(worths(note, state)) / slots[note.id]) if excess > 0 else []:
        if excess > 0:
            excess -= slots.pop(note.id)
    return [note for note in state.notes if note.id in slots]
