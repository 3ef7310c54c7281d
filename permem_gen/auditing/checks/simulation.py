"""Signs that a dialogue was simulated: speakers who forget their role, and instructions that show."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from permem_gen.auditing.checks.outcome import Flaw, quoted
from permem_gen.auditing.checks.parsed import CODE, Hashes, UserText, hashed, phrases, tokens
from permem_gen.core.decoding import read_text
from permem_gen.core.resources import shipped
from permem_gen.llm.markup import markup_in

_OUT_OF_ROLE = {
    "user": re.compile(
        r"\b(?:as an ai(?: language model| assistant| i)|i(?: m| am) (?:just )?an ai(?: assistant| language model)"
        r"|as a language model|how (?:can|may) i (?:help|assist) you|(?:happy|glad|here) to (?:help|assist) you"
        r"|i d be (?:happy|glad) to help|i hope (?:this|that) helps|anything else i can (?:help|assist)"
        r"|let me know if you (?:have any (?:other|more|further) questions|need (?:any )?(?:more|further) help)"
        r"|would you like me to|here are some (?:tips|suggestions|options|steps) (?:to help you|for you|you can))\b"
    ),
    "assistant": re.compile(
        r"\A(?:\w+ ){0,6}(?:(?:can|could) you help me(?! understand)|i need (?:your |some )?(?:help|advice)"
        r"|what should i do|thanks? (?:you )?(?:so much )?for (?:your|the) (?:help|advice|tips))\b"
    ),
}
_SPEAKER = re.compile(r"\n\W{0,2}(?:user|assistant|human|agent|ai)\W{0,2}:", re.IGNORECASE)
_MARKERS = (
    *("{% block", "[end]", "<end>"),
    *(
        "memory_required",
        "gt_memory",
        "probing_question",
        "ongoing_state",
        "point for message",
        "point for this chat",
        "bring up this point",
    ),
    *("stay in character", "you are simulating", "you are role-playing", "you are roleplaying", "simulated user"),
    *("user simulator", "facts to reveal", "why you are writing:", "how you write:", "system prompt:"),
)
_MARKER_PATTERN = re.compile(r"\bmy persona\b|write message \d+ of \d+|\{\{ ?(?:persona|language|voice)")
_TEMPLATE_SYNTAX = re.compile(r"\{%.*?%\}|\{\{.*?\}\}", re.DOTALL)
_EXAMPLES = re.compile(r"\{% block (?:user|assistant)_\d.*?endblock %\}", re.DOTALL)
_ECHO_WORDS = 8


def role_confusion(parsed: UserText) -> Iterator[Flaw]:
    for session in parsed.user.sessions:
        said = parsed.tokens[session.session_id]
        for index, turn in enumerate(session.dialogue):
            if phrase := _OUT_OF_ROLE[turn.role].search(" ".join(said[index])):
                sign = f"the {turn.role} speaks like the other side ({quoted(phrase[0])})"
            elif label := _SPEAKER.search("\n" + CODE.sub("", turn.content)):
                sign = f"the {turn.role} writes a speaker's label ({quoted(label[0])})"
            elif len(said[index]) >= _ECHO_WORDS and said[index] in said[:index]:
                sign = f"the {turn.role} repeats turn {said.index(said[index])}"
            else:
                continue
            yield Flaw([session.session_id], f"in turn {index}, {sign}")
            break


def leaked_prompts(parsed: UserText) -> Iterator[Flaw]:
    for session in parsed.user.sessions:
        text = CODE.sub("", "\n".join(turn.content for turn in session.dialogue)).casefold()
        markers = [marker for marker in _MARKERS if marker in text] or _MARKER_PATTERN.findall(text)
        copied = np.flatnonzero(np.isin(phrases(parsed.hashes[session.session_id]), _instructions()))
        if len(copied):
            said = [word for turn in parsed.tokens[session.session_id] for word in turn]
            yield Flaw([session.session_id], f"it quotes a prompt: {quoted(' '.join(said[copied[0] :][:12]))}")
        elif markers:
            yield Flaw([session.session_id], f"it holds {quoted(markers[0])}")


def markup(parsed: UserText) -> Iterator[Flaw]:
    for session in parsed.user.sessions:
        texts = [*(turn.content for turn in session.dialogue), *(fact.fact for fact in session.gt_memory)]
        if found := next(filter(None, map(markup_in, texts)), None):
            yield Flaw([session.session_id], f"it holds {quoted(found)}", breaks_ground_truth=True)


@cache
def _instructions() -> Hashes:
    """The phrases of the prompts that write dialogues, less their examples, which are ordinary talk."""
    texts = (_EXAMPLES.sub("", read_text(path)) for path in sorted(shipped("prompts/dialogues").glob("*.jinja")))
    passages = (passage for text in texts for passage in _TEMPLATE_SYNTAX.split(text))
    return np.unique(np.concatenate([phrases(hashed(tokens(passage))) for passage in passages]))
