"""Gates that call no LLM: they go by what a session says, and by how it relates to the user's other sessions."""

from permem_gen.scoring.gates.recurrence.gates import Recurrence, RecurrenceHindsight

__all__ = ["Recurrence", "RecurrenceHindsight"]
