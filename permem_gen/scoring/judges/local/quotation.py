"""The plain case: an entry that has the fact word for word."""

import re

from permem_gen.scoring.judges.local.statement import parse


def stands_by_quotation(fact: str, entry: str) -> bool | None:
    """Whether an entry that has the fact word for word also stands by it. None if it does not have it."""
    claim = re.escape(fact.strip().rstrip("."))
    found = re.search(rf"(?<!\w){claim}(?!\w|[.,]\d)", entry, re.I) if claim else None
    if not found:
        return None
    lead_in = re.split(r"[.!?;\n]", entry[: found.start()])[-1].rstrip(": \"'")
    retracted = re.match(
        r"\W*(?:(?:but|this|that|which|is)\W+)*(?:no longer|not) (?:true|any ?more)", entry[found.end() :], re.I
    )
    return not retracted and "claim" not in parse(f"{lead_in} claim").denied
