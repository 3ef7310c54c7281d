"""Text in the wrong language."""

from collections import Counter

from permem_gen.auditing.checks.gathered import Gathered
from permem_gen.auditing.checks.outcome import Check, Flaw, Topic
from permem_gen.core.language import language_named

_TOPIC = Topic("language", "Text in the wrong language")


def wrong_language(gathered: Gathered) -> Check:
    """Where no language is given, or none that can be told, most of the text is taken to be right."""
    counts = Counter(language for session in gathered.sessions for language in session.languages)
    if not counts:
        return _TOPIC.skipped("The text is in no language that can be told without a model.")
    named = language_named(gathered.language or "")
    expected = named or counts.most_common(1)[0][0]
    flaws = [
        (session.user, Flaw([session.session_id], f"{place} reads as {language}"))
        for session in gathered.sessions
        for language, place in session.languages.items()
        if language != expected
    ]
    return _TOPIC.of_flaws(flaws, f"text that {'should be' if named else 'mostly reads as'} {expected}")
