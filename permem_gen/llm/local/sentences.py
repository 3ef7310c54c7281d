"""Finds where a reply that is still being written has said enough."""

import re

from permem_gen.core.language import sentences

_FIRST_LINE = re.compile(r"\s*[^\n]*\S(?=[^\S\n]*\n)")


def cut(text: str, most: int) -> str | None:
    """`text` to the end of that many sentences or of its first line, or None if neither is in sight yet.

    A sentence counts only once the next has begun.
    """
    line = _FIRST_LINE.match(text)
    found = sentences(line[0] if line else text)
    if len(found) <= most:
        return line[0] if line else None
    end = 0
    for sentence in found[:most]:
        end = text.index(sentence, end) + len(sentence)
    return text[:end]
