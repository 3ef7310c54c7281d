"""Takes out of the held notes what a new one asks to have forgotten. In doubt it takes more, as that can be retold."""

from permem_gen.core.embeddings import Embedder
from permem_gen.scoring.memories.selective.claims import claim_of
from permem_gen.scoring.memories.selective.notes import Note
from permem_gen.scoring.memories.selective.requests import ForgetWish, wish_in

_ON_THE_SUBJECT, _NEARLY_AS_CLOSE = 0.4, 0.75
_WORDS_OF_A_STATEMENT = 3  # "Thanks." is not what "forget that" means


def after_forgetting(held: list[Note], new: Note, embedder: Embedder) -> tuple[list[Note], Note]:
    """The request goes too, since it names what was to be forgotten."""
    for request in new.clauses:
        if not (wish := wish_in(request.text)):
            continue
        if wish.scope == "message" and (new.clauses_said > 1 or "," in request.text):
            return held, new.keeping([])
        later = [clause for clause in new.clauses if clause.place > request.place]
        notes = [*held, new.keeping(clause for clause in new.clauses if clause.place < request.place)]
        *held, earlier = _granted(wish, notes, embedder, stands_alone=new.clauses_said == 1)
        new = new.keeping([*earlier.clauses, *later])
    return held, new


def _granted(wish: ForgetWish, notes: list[Note], embedder: Embedder, *, stands_alone: bool) -> list[Note]:
    """The last note is what came before the request in its own message."""
    if wish.scope == "subject":
        return _without_subject(notes, wish.subject, embedder)
    reach = [note for note in notes if note.clauses and note.chat == notes[-1].chat]
    if wish.scope == "everything" or (stands_alone and not reach):
        reach = notes
    if wish.scope in ("last said", "message"):
        reach = [note for note in reach if len(note.text.split()) >= _WORDS_OF_A_STATEMENT][-1:]
    gone = {note.id for note in reach}
    return [note.keeping([]) if note.id in gone else note for note in notes]


def _without_subject(notes: list[Note], subject: str, embedder: Embedder) -> list[Note]:
    """Whole sentences go, since the rest of one tends to give its subject away."""
    clauses = [(note.id, clause) for note in notes for clause in note.clauses]
    if not clauses:
        return notes
    wanted = claim_of(subject).terms
    cosines = embedder([clause.text for _, clause in clauses]) @ embedder([subject])[0]
    shares = [len(wanted & claim_of(f"{clause.topic} {clause.text}").terms) / len(wanted) for _, clause in clauses]
    scores = [cosine + share / 2 for cosine, share in zip(cosines, shares, strict=True)]
    least = max(_ON_THE_SUBJECT, _NEARLY_AS_CLOSE * max(scores))
    gone = {
        (note_id, clause.sentence)
        for (note_id, clause), cosine, share, score in zip(clauses, cosines, shares, scores, strict=True)
        if score >= least or share == 1 or cosine >= _ON_THE_SUBJECT
    }
    return [note.without({c.place for c in note.clauses if (note.id, c.sentence) in gone}) for note in notes]
