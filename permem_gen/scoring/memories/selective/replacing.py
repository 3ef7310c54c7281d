"""Drops a held clause once a new one gives another value for it, ends it, or says it again. In doubt, both stay."""

import numpy as np

from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.memories.selective.claims import Claim, claim_of
from permem_gen.scoring.memories.selective.notes import Note, NoteClause

_STATES_SOMETHING = 0.02  # a chance
_RELATED, _SAME_IF_CHANGED, _SAME_THING, _SAID_AGAIN = 0.3, 0.55, 0.7, 0.8  # cosines
_SHARED, _SHARED_IF_CHANGED = 0.8, 0.6  # of the shorter clause's terms
_TERMS_OF_ONE_FACT = 4
_KNOWN_ALREADY = 0.25  # not 0, since the clause may say more


def after_replacing(held: list[Note], new: Note, embedder: Embedder) -> tuple[list[Note], Note]:
    """A clause that replaces another is worth at least what that was."""
    olds = [(note.id, clause) for note in held for clause in note.clauses]
    if not (olds and new.clauses):
        return held, new
    cosines = embedder([clause.text for clause in new.clauses]) @ embedder([old.text for _, old in olds]).T
    gone: dict[str, set[int]] = {note.id: set() for note in held}
    said = []
    for clause, own in zip(new.clauses, cosines, strict=True):
        states_something = clause.essential or clause.lasting + clause.ongoing > _STATES_SOMETHING
        for at in np.flatnonzero(states_something & (own > _RELATED)):
            note_id, old = olds[at]
            if _replaces(claim_of(clause.text), claim_of(old.text), own[at]):
                gone[note_id].add(old.place)
                clause = _succeeding(clause, old)
        said.append(clause)
    return [note.without(gone[note.id]) for note in held], new.keeping(said)


def essential_once(held: list[Note], new: Note) -> Note:
    """A user who mentions their diet in every chat would otherwise fill the memory with it."""
    known = {_essence(clause) for note in held for clause in note.clauses if clause.essential}
    return new.keeping(
        clause.model_copy(update={"essential": False, "lasting": _KNOWN_ALREADY * clause.lasting})
        if clause.essential and _essence(clause) in known
        else clause
        for clause in new.clauses
    )


def _replaces(new: Claim, old: Claim, cosine: float) -> bool:
    if not new.can_replace or new.people != old.people or not (new.terms and old.terms):
        return False
    if new.singles & old.singles:
        return len(old.terms) <= _TERMS_OF_ONE_FACT and not new.terms < old.terms
    if new.ends_something and not old.ends_something:
        return new.terms <= old.terms and len(old.terms - new.terms) <= (0 if old.essential else 1)
    if new.denies != old.denies:
        return False
    if old.terms <= new.terms and old.values <= new.values:
        return new.terms == old.terms if old.essential else cosine >= _SAID_AGAIN
    return not old.essential and _gives_another_value(new, old, cosine)


def _gives_another_value(new: Claim, old: Claim, cosine: float) -> bool:
    shared = len(new.terms & old.terms)
    share = shared / min(len(new.terms), len(old.terms))
    differing = _kinds(old.values - new.values) & _kinds(new.values - old.values)
    if not new.changes_something:  # a number and a date that both differ are more likely another thing
        return len(differing) == 1 and cosine >= _SAME_THING and share >= _SHARED
    if differing:
        return cosine >= _SAME_IF_CHANGED and share >= _SHARED_IF_CHANGED
    return not old.values and cosine >= _SAME_THING and shared >= max(2, len(old.terms) - 1)


def _kinds(values: frozenset[str]) -> set[str]:
    return {"number" if value[0].isdigit() else "date" for value in values}


def _succeeding(new: NoteClause, old: NoteClause) -> NoteClause:
    return new.model_copy(update={"lasting": max(new.lasting, old.lasting), "ongoing": max(new.ongoing, old.ongoing)})


def _essence(clause: NoteClause) -> object:
    claim = claim_of(clause.text)
    return claim_of(claim.essential).terms, claim.people, claim.ends_something, claim.denies
