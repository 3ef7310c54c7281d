"""Says why a note is held."""

from permem_gen.scoring.memories.selective.notes import Note
from permem_gen.scoring.memories.selective.state import SelectiveState
from permem_gen.scoring.memories.selective.trimming import worths

_LIKELY = 0.25  # about where a clause is safe under a budget that binds


def reason_for(note: Note, state: SelectiveState) -> str:
    """It speaks of the clause that is worth most."""
    own = worths(note, state)
    best, going = note.clauses[own.index(max(own))], state.still_going(note)
    said = f'On {note.date} the user said "{best.text.rstrip(" ,;:.")}".'
    if best.essential:
        return f"Essential. {said} Names, diets and conditions such as allergies are the last to go."
    lasting = f"It has a chance of {best.lasting:.0%} of being a lasting fact."
    project = (
        f"It has a chance of {best.ongoing:.0%} of saying where a project stands, and the user's chats give that "
        f"project a chance of {going:.0%} of still going on."
    )
    is_lasting = best.lasting >= best.ongoing * going / 2
    verdict = "On probation" if max(own) < _LIKELY else "Lasting" if is_lasting else "Ongoing"
    return f"{verdict}. {said} {lasting if is_lasting else project}"
