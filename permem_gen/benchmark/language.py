"""The language of a user's chats."""

from permem_gen.benchmark.schema import User
from permem_gen.core.language import looks_english


def speaks_english(user: User) -> bool:
    return looks_english(" ".join(turn.content for session in user.sessions[:5] for turn in session.dialogue))
