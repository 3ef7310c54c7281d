"""Refits the local judge on the sample: `python -m permem_gen.scoring.judges.local.fit`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jsonlines
import numpy as np

from permem_gen.benchmark.loading import load
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.splits import folds_of, groups_of
from permem_gen.core.embeddings import DEFAULT_EMBEDDER, embedder
from permem_gen.core.resources import shipped
from permem_gen.scoring.judges.local.judge import WEIGHTS_FILE, JudgeFold, JudgeWeights, keeps, ruled_out
from permem_gen.scoring.judges.local.matching import Match
from permem_gen.scoring.linear import Linear, fingerprints, fit_logistic, write_weights

_PENALTY = 3.0
_OTHER_TURNS = 6
_IMPORTANCE = {"same": 2.0, "wrong": 1.0, "vague": 1.0, "evidence turn": 1.0, "other turn": 1.0}


class LabelledPair(NamedTuple):
    user: str
    fact: str
    entry: str
    kind: str
    present: bool


def written_pairs() -> list[LabelledPair]:
    with jsonlines.open(shipped("outputs/sample/judge_pairs.jsonl")) as rows:
        return [LabelledPair(**row) for row in rows]


def turn_pairs(user: User) -> Iterator[LabelledPair]:
    """Each fact with the turn that states it, and with the user's nearest other turns, which are taken not to."""
    turns = [turn.content for session in user.sessions for turn in session.dialogue if turn.role == "user"]
    for session in user.sessions:
        for fact in session.gt_memory:
            assert fact.evidence_turn is not None
            evidence = session.dialogue[fact.evidence_turn].content
            yield LabelledPair(user.id, fact.fact, evidence, "evidence turn", True)
            others = [turn for turn in turns if turn != evidence]
            for index in embedder(DEFAULT_EMBEDDER).nearest(fact.fact, others, _OTHER_TURNS):
                yield LabelledPair(user.id, fact.fact, others[index], "other turn", False)


def fit(pairs: Sequence[LabelledPair]) -> JudgeWeights:
    matches = {pair: Match(pair.fact, pair.entry) for pair in pairs}
    features = {pair: match.features() for pair, match in matches.items() if not ruled_out(match)}

    def without(users: list[str]) -> Linear:
        kept = [pair for pair in features if pair.user not in users]
        return fit_logistic(
            np.array([features[pair] for pair in kept]),
            np.array([pair.present for pair in kept]),
            _PENALTY,
            importance=np.array([_IMPORTANCE[pair.kind] for pair in kept]),
        )

    folds = [
        JudgeFold(left_out=out, fingerprints=fingerprints(p.fact for p in pairs if p.user in out), model=without(out))
        for out in folds_of(groups_of(load("sample")))
    ]
    return JudgeWeights(model=without([]), folds=folds)


def accepted_shares(weights: JudgeWeights, pairs: Sequence[LabelledPair]) -> dict[str, float]:
    """By kind, each pair judged by the fold that left its user out."""
    verdicts: dict[str, list[bool]] = {}
    for pair in pairs:
        verdicts.setdefault(pair.kind, []).append(keeps(weights.model_for(pair.fact), pair.fact, pair.entry))
    return {kind: float(np.mean(accepted)) for kind, accepted in verdicts.items()}


def main() -> None:
    pairs = written_pairs() + [pair for user in load("sample") for pair in turn_pairs(user)]
    weights = fit(pairs)
    write_weights(WEIGHTS_FILE, weights)
    accepted = accepted_shares(weights, pairs)
    print(f"Accepted, on users left out of fitting, in {len(weights.folds)} folds:")
    for kind, share in accepted.items():
        print(f"  {kind:<15}{share:.3f}")
    written = (accepted["same"] + 1 - (accepted["wrong"] + accepted["vague"]) / 2) / 2
    turns = (accepted["evidence turn"] + 1 - accepted["other turn"]) / 2
    print(f"Balanced accuracy: {written:.3f} on the written pairs, {turns:.3f} on turns.")


if __name__ == "__main__":
    main()
