"""The rewards that `train` uses, as plain functions for any trainer. None of them needs torch."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from pydantic import ValidationError

from permem_gen.core.errors import InputError, suggestion
from permem_gen.core.language import FUNCTION_WORDS
from permem_gen.core.words import words
from permem_gen.scoring.memories import membuilder, memory_r1

__all__ = [
    "answer_reward",
    "citation_reward",
    "contribution_weights",
    "core_length_penalty",
    "exact_match",
    "group_advantages",
    "holds_answer",
    "length_penalty",
    "membuilder_reward",
    "planner_reward",
    "token_f1",
    "well_formed",
]

_ARTICLES = frozenset({"a", "an", "the"})
_MANAGER = "r1_manage"
_MOST_OF_AN_ANSWER = 0.6


def exact_match(answer: str, expected: str) -> float:
    """1 or 0, without regard to case, punctuation or articles. Memory-R1's outcome reward."""
    return float(_tokens(answer) == _tokens(expected))


def token_f1(answer: str, expected: str) -> float:
    ours, theirs = Counter(_tokens(answer)), Counter(_tokens(expected))
    return 2 * (ours & theirs).total() / (ours + theirs).total() if ours or theirs else 1.0


def answer_reward(answer: str, expected: str) -> float:
    """MemFold's reward for a free answer."""
    return 0.75 * token_f1(answer, expected) + 0.25 * exact_match(answer, expected)


def holds_answer(entry: str, expected: str) -> bool:
    """Whether the entry has every number of the answer and most of its words. It stands in for an answering model."""
    wanted, present = set(words(expected)), set(words(entry))
    telling = wanted - FUNCTION_WORDS or wanted
    numbers = {word for word in telling if word.isdigit()}
    return bool(telling) and numbers <= present and len(telling & present) >= _MOST_OF_AN_ANSWER * len(telling)


def well_formed(reply: str, task: str) -> bool:
    """The format gate: nothing but JSON, with permitted operations that have their fields.

    `task` is one of MemBuilder's kinds (`core`, `episodic`, `semantic`, `procedural`) or Memory-R1's `r1_manage`.
    """
    if task not in (tasks := (*membuilder.KINDS, _MANAGER)):
        raise InputError(f"There is no task '{task}'. {suggestion(task, tasks)}")
    try:
        if task == membuilder.CORE:
            edit = membuilder.CoreEdit.model_validate_json(reply)
            return bool(
                {"APPEND": True, "REPLACE": edit.old_text.strip(), "REWRITE": edit.text.strip()}[edit.operation]
            )
        form = memory_r1.Operations if task == _MANAGER else membuilder.operations_form(task)
        steps = form.model_validate_json(reply).operations
    except ValidationError:
        return False
    return all(step.text.strip() or step.operation in ("DELETE", "NOOP") for step in steps)


def core_length_penalty(tokens: int) -> float:
    """From 0 at 150 tokens written to 1 at 400."""
    return min(1.0, max(0.0, (tokens - 150) / 250))


def length_penalty(tokens: int, expert_tokens: int) -> float:
    """For MemBuilder's other kinds: from 0 near the expert's length to 1 at a fifth of it, or at twice it."""
    if not expert_tokens or abs(tokens - expert_tokens) < 200:
        return 0.0
    ratio = tokens / expert_tokens
    return min(1.0, max(0.0, (ratio - 1.3) / 0.7, (0.5 - ratio) / 0.3))


def membuilder_reward(valid: bool, accuracy: float, penalty: float) -> float:
    """For one kind's reply. `accuracy`, on the session's questions, is common to a rollout's four replies."""
    return valid * accuracy * (1 - 0.8 * penalty)


def contribution_weights(retrieved: Mapping[str, int], alpha: float = 4.0) -> dict[str, float]:
    """What multiplies each kind's advantage: `alpha` for the most retrieved but for the core, the first on a tie."""
    counts = {kind: retrieved.get(kind, 0) for kind in membuilder.KINDS if kind != membuilder.CORE}
    leader = max(counts, key=counts.__getitem__) if any(counts.values()) else None
    return {kind: alpha if kind == leader else 1.0 for kind in membuilder.KINDS}


def group_advantages(rewards: Sequence[float]) -> list[float]:
    """GRPO's: standardised within two or more rollouts of one prompt, and 0 where they all did alike."""
    mean, spread = fmean(rewards), stdev(rewards)
    return [(reward - mean) / (spread + 1e-4) if spread else 0.0 for reward in rewards]


def planner_reward(
    saved: bool,
    worth: float,
    quality: float = 0.0,
    *,
    delayed_weight: float = 0.5,
    miss_weight: float = 0.5,
    storage_cost: float = 0.6,
) -> float:
    """ICML's, for one turn whose information is `worth` 0 to 1.

    `quality` is that of the reply which first drew on the saved turn, in a later session, and 0 if none did.
    """
    if saved:
        return worth + delayed_weight * quality - storage_cost
    return -miss_weight * worth if worth >= 0.5 else 0.0


def citation_reward(cited: bool) -> float:
    """RMM's, for one entry that the reranker passed on."""
    return 1.0 if cited else -1.0


def _tokens(text: str) -> list[str]:
    return [word for word in words(text) if word not in _ARTICLES]
