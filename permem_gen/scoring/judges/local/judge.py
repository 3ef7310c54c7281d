"""The verdict: a few rules for the plain cases, and the fitted model for the rest."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.core.files import read_record
from permem_gen.core.records import Record
from permem_gen.scoring.judges.local.matching import Match
from permem_gen.scoring.judges.local.statement import parse
from permem_gen.scoring.linear import Linear

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

_LEAST_COVERAGE = 0.12  # below it an entry is unrelated, and not worth embedding


class JudgeFold(Record):
    left_out: list[str]
    fingerprints: str
    """Of the facts of the users left out."""
    model: Linear


class JudgeWeights(Record):
    model: Linear
    folds: list[JudgeFold]

    def model_for(self, fact: str) -> Linear:
        """The fold that left this fact's user out, or the whole model for a new fact."""
        mark = text_fingerprint(fact)
        return next((fold.model for fold in self.folds if mark in fold.fingerprints), self.model)


class LocalJudge:
    """It compares texts with the default embedder, which it was fitted with, whatever the job's is."""

    english_only = True

    def keeps(self, fact: str, entries: Sequence[str]) -> list[bool]:
        model = shipped_weights().model_for(fact)
        return [keeps(model, fact, entry) for entry in entries]


@cache
def shipped_weights() -> JudgeWeights:
    return read_record(WEIGHTS_FILE, JudgeWeights)


def keeps(model: Linear, fact: str, entry: str) -> bool:
    if (quoted := _quoted(fact, entry)) is not None:
        return quoted
    match = Match(fact, entry)
    return not ruled_out(match) and bool(model(match.features()) > 0)


def ruled_out(match: Match) -> bool:
    return match.coverage < _LEAST_COVERAGE or match.denied or match.about_someone_else


def _quoted(fact: str, entry: str) -> bool | None:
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
