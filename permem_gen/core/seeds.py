"""Randomness that depends only on what it is for, so that it repeats in any process and any order."""

import hashlib
import json
import random


def seed_of(*purpose: object) -> int:
    """A number under 2**30: providers take 31 bits, and retries count up from it."""
    return int.from_bytes(hashlib.sha256(json.dumps(purpose).encode()).digest()[:4]) >> 2


def dice(*purpose: object) -> random.Random:
    return random.Random(json.dumps(purpose))
