"""Takes out of the held notes what a new one asks to have forgotten, or replaces."""

import numpy as np

from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.memories.selective.notes import Note, NoteClause
from permem_gen.scoring.memories.selective.revision_rules import essence, meant, replaces, to_forget

_STATES_SOMETHING = 0.02  # a chance
_MAY_BE_THE_SAME = 0.2  # a cosine


def after_forgetting(held: list[Note], new: Note, embedder: Embedder) -> tuple[list[Note], Note]:
    """The request goes too, since it names what was to be forgotten."""
    for request in new.clauses:
        if (what := to_forget(request.text)) is not None:
            later = [clause for clause in new.clauses if clause.place > request.place]
            notes = [*held, new.keeping(clause for clause in new.clauses if clause.place < request.place)]
            *held, earlier = _without_subject(notes, what, embedder) if what else _without_last_said(notes)
            new = new.keeping([*earlier.clauses, *later])
    return held, new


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
        for at in np.flatnonzero(states_something & (own > _MAY_BE_THE_SAME)):
            note_id, old = olds[at]
            if replaces(clause.text, old.text, own[at]):
                gone[note_id].add(old.place)
                clause = _succeeding(clause, old)
        said.append(clause)
    return [note.without(gone[note.id]) for note in held], new.keeping(said)


def essential_once(held: list[Note], new: Note) -> Note:
    """A user who mentions their diet in every chat would otherwise fill the memory with it."""
    if not any(clause.essential for clause in new.clauses):
        return new
    known = {essence(clause.text) for note in held for clause in note.clauses if clause.essential}
    return new.keeping(
        clause.model_copy(update={"essential": False}) if essence(clause.text) in known else clause
        for clause in new.clauses
    )


def _succeeding(new: NoteClause, old: NoteClause) -> NoteClause:
    return new.model_copy(update={"lasting": max(new.lasting, old.lasting), "ongoing": max(new.ongoing, old.ongoing)})


def _without_subject(notes: list[Note], what: str, embedder: Embedder) -> list[Note]:
    """Whole sentences go, since the rest of one tends to give its subject away."""
    clauses = [clause for note in notes for clause in note.clauses]
    if not clauses:
        return notes
    cosines = embedder([clause.text for clause in clauses]) @ embedder([what])[0]
    doomed = iter(meant(what, [f"{clause.topic} {clause.text}" for clause in clauses], cosines.tolist()))
    return [_without_sentences(note, {clause.sentence for clause in note.clauses if next(doomed)}) for note in notes]


def _without_last_said(notes: list[Note]) -> list[Note]:
    """For "forget that": the rest of this message so far, or else the message before."""
    last = next((note for note in reversed(notes) if note.clauses), None)
    return [note.keeping([]) if note is last else note for note in notes]


def _without_sentences(note: Note, sentences: set[int]) -> Note:
    return note.without({clause.place for clause in note.clauses if clause.sentence in sentences})
