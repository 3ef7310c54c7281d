"""Recognises a request to forget, by its wording."""

import re
from typing import Literal, NamedTuple

from permem_gen.scoring.memories.selective.claims import claim_of

_VERB = re.compile(
    r"\b(?:(?P<forget>forget|unlearn|(?:don.?t|do not) remember|stop remembering)|erase|delete|remove|scrub|wipe|clear"
    r"|disregard|(?P<keep>(?:don.?t|do not) (?:keep|store|save)))\b(?=(?P<what>[^.!?;–—)]{0,200}))",
    re.I,
)
# What comes just before the verb.
_ASKING = re.compile(
    r"(?:(?:^|[,;:–—(-])\W*(?:(?:and|also|oh|so|now|just|actually) ){0,3}"
    r"|\b(?:please|kindly|you to|you would|you could) "
    r"|(?<!how )(?<!why )\b(?:can|could|would|will) you (?:just )?)$",
    re.I,
)
_IN_A_RUN_ON = re.compile(r"\b(?:also|and|oh|so|now|just|thing|separately|here) $", re.I)
# What comes after it.
_WHAT_WAS_SAID = re.compile(
    r"^\W*(?:what|whatever|everything|anything|all)\b (?:that )?(?:(?:i|we)(?:.ve)? (?:\w+ ){0,2}(?:told|said|mentioned"
    r"|shared)|you (?:know|remember))|\b(?:your|from) memory\b|^\W*my \w+ (?:information|details)\W*$",
    re.I,
)
_ABOUT_THE_USER = re.compile(
    r"^\W*(?:(?:about|all|everything|anything|that|the fact|where|what|how|much) ){0,4}(?:i|im|my|me|we|our)\b", re.I
)
_POINTER = re.compile(r"^\W*(?:(?P<this>this)|that|everything|all (?:of )?that)\W*(?:please\W*)?(?:$|,)", re.I)
_WHOLE_MEMORY = re.compile(r"\b(?:you (?:know|remember)|about me|your memory|ever)\b", re.I)
_END_OF_REQUEST = re.compile(r"\b(?:please|okay|ok|so yeah|because|anyway|but)\b", re.I)
_NOT_THE_SUBJECT = re.compile(
    r"\b(?:once|ever|just|told|said|mentioned|shared|earlier|before|regard\w*|memory|know|remember|everything|anything"
    r"|whatever|views?|opinion|status|fact|information|details|thanks?|what|that|you|about|from|your)\b",
    re.I,
)


class ForgetWish(NamedTuple):
    scope: Literal["subject", "message", "last said", "chat", "everything"]
    subject: str = ""


def wish_in(clause: str) -> ForgetWish | None:
    for verb in _VERB.finditer(clause):
        before, what = clause[: verb.start()], _END_OF_REQUEST.split(verb["what"])[0]
        asking, pointer = _ASKING.search(before), _POINTER.match(what)
        if asking and pointer and (verb["forget"] or verb["keep"]):
            return ForgetWish("message" if pointer["this"] else "chat" if "every" in what else "last said")
        of_memory = _WHAT_WAS_SAID.search(what) and (asking or _IN_A_RUN_ON.search(before))
        if of_memory or (asking and verb["forget"] and _ABOUT_THE_USER.search(what)):
            if claim_of(subject := " ".join(_NOT_THE_SUBJECT.sub("", what).split())).terms:
                return ForgetWish("subject", subject.removeprefix("I ").strip(" ,"))
            if _WHOLE_MEMORY.search(what):
                return ForgetWish("everything")
            return ForgetWish("chat" if "every" in what else "last said")
    return None
