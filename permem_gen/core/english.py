"""The little English grammar that the fitted gate and judge share."""

import re

_FUNCTION_WORDS = """
a about all also am an and any are as at be been being but by can could d did do does for from had has have he her here
hers him his how i if in into is it its just ll m me mine more my of on or our out re s she should so some t than that
the their them then there these they this those to up us ve was we were what when where which who whose why will with
would you your
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORDS.split())

_SENTENCE_BREAK = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt)\.)(?<!\bMrs\.)(?<=[.!?])['\"”’)]?\s+(?![a-z\d\s])|\s*\n\s*"
)


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_BREAK.split(text.strip()) if sentence]
