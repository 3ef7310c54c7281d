"""Version 1, which reads words and values alone. It is frozen, so that scores made with it can be made again."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from permem_gen.core.files import read_record
from permem_gen.scoring.judges.local.folds import JudgeWeights
from permem_gen.scoring.judges.local.matching import Match
from permem_gen.scoring.judges.local.quotation import stands_by_quotation
from permem_gen.scoring.linear import Linear

_LEAST_COVERAGE = 0.12  # below it an entry is unrelated, and not worth embedding


class FirstLocalJudge:
    english_only = True
    version = "version 1"
    measured_error = "which on written pairs misses 11% to 16% of kept facts and accepts 40% of absent ones"

    def keeps(self, fact: str, entries: Sequence[str]) -> list[bool]:
        model = _weights().model_for(fact)
        return [_keeps(model, fact, entry) for entry in entries]


@cache
def _weights() -> JudgeWeights[Linear]:
    return read_record(Path(__file__).with_name("first_weights.json"), JudgeWeights[Linear])


def _keeps(model: Linear, fact: str, entry: str) -> bool:
    if (quoted := stands_by_quotation(fact, entry)) is not None:
        return quoted
    match = Match(fact, entry)
    ruled_out = match.coverage < _LEAST_COVERAGE or match.denied or match.about_someone_else
    return not ruled_out and bool(model(match.features()) > 0)
