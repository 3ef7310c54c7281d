"""Refits the local judge, and measures it: `python -m permem_gen.scoring.judges.local.fit`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jsonlines
import numpy as np

from permem_gen.benchmark.fingerprint import text_fingerprint
from permem_gen.benchmark.loading import load
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.splits import folds_of, groups_of
from permem_gen.core.embeddings import DEFAULT_EMBEDDER, embedder
from permem_gen.core.resources import shipped
from permem_gen.scoring.judges.local.folds import JudgeFold, JudgeWeights
from permem_gen.scoring.judges.local.judge import (
    WEIGHTS_FILE,
    JudgeModel,
    all_features,
    keeps,
    word_features,
)
from permem_gen.scoring.judges.local.matching import Match
from permem_gen.scoring.linear import fingerprints, fit_logistic, write_weights

_PENALTY = 2.0
_TRUST_IN_STATES = 0.15
_STATES = 2 * 768
_OTHER_TURNS = 2
_IMPORTANCE_OF_A_YES = 1.5


class LabelledPair(NamedTuple):
    user: str
    fact: str
    entry: str
    kind: str
    present: bool


def written_pairs(benchmark: str) -> list[LabelledPair]:
    with jsonlines.open(shipped(f"outputs/{benchmark}/judge_pairs.jsonl")) as rows:
        return [LabelledPair(*(row[name] for name in LabelledPair._fields)) for row in rows]


def turn_pairs(user: User) -> Iterator[LabelledPair]:
    """Each fact with the turn that states it, and with the nearest of the turns before it, which are taken not to."""
    earlier: list[str] = []
    for session in user.sessions:
        for fact in session.gt_memory:
            assert fact.evidence_turn is not None
            yield LabelledPair(user.id, fact.fact, session.dialogue[fact.evidence_turn].content, "evidence turn", True)
            others = earlier + [turn.content for turn in session.dialogue[: fact.evidence_turn : 2]]
            for index in embedder(DEFAULT_EMBEDDER).nearest(fact.fact, others, _OTHER_TURNS):
                yield LabelledPair(user.id, fact.fact, others[index], "earlier turn", False)
        earlier += [turn.content for turn in session.dialogue[::2]]


def fit(pairs: Sequence[LabelledPair], users: Sequence[User]) -> JudgeWeights[JudgeModel]:
    matches = {pair: Match(pair.fact, pair.entry) for pair in pairs}
    usable = {pair: words for pair, match in matches.items() if (words := word_features(match)) is not None}
    features = np.array([all_features(pair.fact, matches[pair], words) for pair, words in usable.items()])
    present = np.array([pair.present for pair in usable])
    trust = np.ones(features.shape[1])
    trust[-_STATES:] = _TRUST_IN_STATES

    def without(left_out: list[str]) -> JudgeModel:
        rows = np.array([pair.user not in left_out for pair in usable])
        importance = np.where(present[rows], _IMPORTANCE_OF_A_YES, 1.0)
        return JudgeModel(
            by_words=fit_logistic(np.array(list(usable.values()))[rows], present[rows], _PENALTY, importance),
            with_entailment=fit_logistic(features[rows], present[rows], _PENALTY, importance, trust),
        )

    folds = [
        JudgeFold[JudgeModel](
            left_out=out, fingerprints=fingerprints(p.fact for p in pairs if p.user in out), model=without(out)
        )
        for out in folds_of(groups_of(users))
    ]
    return JudgeWeights[JudgeModel](model=without([]), folds=folds)


def report(title: str, weights: JudgeWeights[JudgeModel], pairs: Sequence[LabelledPair]) -> None:
    verdicts: dict[object, list[bool]] = defaultdict(list)
    for pair in pairs:
        verdict = keeps(weights.model_for(pair.fact), pair.fact, pair.entry)
        verdicts[pair.kind].append(verdict)
        if not pair.kind.endswith("turn"):
            verdicts[pair.present].append(verdict)
    accuracy = (np.mean(verdicts.pop(True)) + 1 - np.mean(verdicts.pop(False))) / 2
    print(f"{title}: balanced accuracy {accuracy:.3f} on the written pairs. Accepted:")
    for kind, own in sorted(verdicts.items(), key=str):
        print(f"  {kind!s:<15}{np.mean(own):.3f} of {len(own)}")


def main() -> None:
    sample, reference = list(load("sample")), load("reference")
    train = [user for user in reference if reference.splits[user.id] == "train"]
    ids = {user.id for user in train}
    of_sample = written_pairs("sample") + [pair for user in sample for pair in turn_pairs(user)]
    of_reference = written_pairs("reference") + [pair for user in reference for pair in turn_pairs(user)]
    # No fold could leave out a fact that several users share, such as being left-handed.
    owners = Counter(mark for mark, _ in {(text_fingerprint(p.fact), p.user) for p in of_sample + of_reference})
    pairs = of_sample + [pair for pair in of_reference if pair.user in ids]
    weights = fit([pair for pair in pairs if owners[text_fingerprint(pair.fact)] == 1], sample + train)
    write_weights(WEIGHTS_FILE, weights)
    report("sample, by folds", weights, of_sample)
    report("Users never fitted on", weights, [pair for pair in of_reference if pair.user not in ids])


if __name__ == "__main__":
    main()
