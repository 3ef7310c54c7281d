"""What tells one benchmark's content from another's."""

import hashlib
import json

from permem_gen.benchmark.schema import User
from permem_gen.core.words import words


def fingerprint(user: User) -> bytes:
    """What ties stored results to their benchmark. Old results depend on it, so it must never change."""
    sessions = [
        [s.session_id, s.memory_required, [[f.id, f.fact] for f in s.gt_memory], [t.content for t in s.dialogue]]
        for s in user.sessions
    ]
    return json.dumps([user.id, user.shift and user.shift.first_session, sessions]).encode()


def text_fingerprint(text: str) -> str:
    """The same for every copy of a text, whatever became of its case, spacing and punctuation."""
    return hashlib.blake2b(" ".join(words(text)).encode(), digest_size=6).hexdigest()
