"""Text in the wrong language. It tells scripts apart, and seven languages in the Latin one by their commonest words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from permem_gen.auditing.checks.outcome import Check, Flaw, Topic
from permem_gen.benchmark.schema import Session, User
from permem_gen.core.words import words

_TOPIC = Topic("language", "Text in the wrong language")
_COMMONEST = {
    "English": "the and to of is it that for you with on my have this be are what can but not or if at how a i in has",
    "Spanish": "el los las que y es por para con una mi qué cómo pero del lo se muy está de la en un no tengo puedo",
    "French": "le les des et est je pour une pas avec dans vous mon ma du au ce qui de la en un que il mais sur",
    "German": "der die das und ist ich nicht ein eine mit für zu den auf wie mein meine sie es habe kann was in",
    "Portuguese": "o os que e é não uma para com meu minha você do da em um de como mais eu por a",
    "Italian": "il che di è non per una con mio mia sono come del della gli ho la un e in posso",
    "Dutch": "het een en van ik niet dat voor met mijn je op zijn hoe wat de is in heb kan",
}
_WORD_LISTS = {language: frozenset(listed.split()) for language, listed in _COMMONEST.items()}
_SCRIPTS = {
    "Korean": "korean",
    "Chinese or Japanese": "chinese mandarin cantonese japanese",
    "Cyrillic": "russian ukrainian bulgarian belarusian kazakh",
    "Arabic": "arabic persian farsi urdu",
    "Devanagari": "hindi marathi nepali",
    **{name: name.lower() for name in ("Greek", "Hebrew", "Thai", "Bengali", "Tamil", *_COMMONEST)},
}
_BLOCKS = {"Hangul": "Korean"} | dict.fromkeys(["Cjk", "Hiragana", "Katakana"], "Chinese or Japanese")
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_CHARACTERS_READ = 600
_FOREIGN_LETTERS = 0.3
_LEAD = 3

Tongues = dict[int, dict[str, str]]
"""By session, each language found in it, and where first."""


def tongues(user: User) -> Tongues:
    found: Tongues = {}
    for session in user.sessions:
        for place, text in _passages(session):
            if tongue := _tongue(text):
                found.setdefault(session.session_id, {}).setdefault(tongue, place)
    return found


def wrong_language(found: dict[str, Tongues], language: str | None) -> Check:
    """Where `language` is not given, or is not one that can be told, most of the text is taken to be right."""
    counts = Counter(tongue for sessions in found.values() for own in sessions.values() for tongue in own)
    if not counts:
        return _TOPIC.skipped("The text is in no language that can be told without a model.")
    named = next((tongue for tongue, names in _SCRIPTS.items() if set(words(language or "")) & set(names.split())), "")
    expected = named or counts.most_common(1)[0][0]
    flaws = [
        (user, Flaw([number], f"{place} reads as {tongue}"))
        for user, sessions in found.items()
        for number, own in sessions.items()
        for tongue, place in own.items()
        if tongue != expected
    ]
    return _TOPIC.of_flaws(flaws, f"text that {'should be' if named else 'mostly reads as'} {expected}")


def _passages(session: Session) -> Iterator[tuple[str, str]]:
    yield from ((f"turn {index}", turn.content) for index, turn in enumerate(session.dialogue))
    yield from ((f"fact {fact.id}", f"{fact.fact} {fact.probing_question}") for fact in session.gt_memory)


def _tongue(text: str) -> str | None:
    text = _CODE.sub("", text)[:_CHARACTERS_READ]
    if not text.isascii():
        scripts: Counter[str] = Counter()
        for letter, count in Counter(filter(str.isalpha, text)).items():
            block = unicodedata.name(letter, "Latin").split()[0].title()
            scripts[_BLOCKS.get(block, block)] += count
        for script, count in scripts.most_common(2):
            if script != "Latin" and count >= max(_LEAD, _FOREIGN_LETTERS * scripts.total()):
                return script
    said = set(words(text))
    (best, most), (_, next_most) = Counter({name: len(said & own) for name, own in _WORD_LISTS.items()}).most_common(2)
    english = len(said & _WORD_LISTS["English"])
    return best if most >= _LEAD and most > next_most and (best == "English" or most >= english + _LEAD) else None
