"""What a reader of the scores should be told about how they came about."""

from collections import defaultdict
from collections.abc import Iterator

from permem_gen.scoring.results import RetentionScore
from permem_gen.scoring.systems import ScoredSystems

_UNLIKE_SIZES = 1.5


def cautions(systems: ScoredSystems, scores: list[RetentionScore], lists_late: set[str]) -> Iterator[str]:
    yield from unlike_entries(scores)
    for memory in systems.memories:
        held = [score.entries_held for score in scores if score.memory == memory.name]
        remedy = "If its writes land later, give it a wait() that returns once they have."
        if memory.name in lists_late:
            yield f"Warning: {memory.name} lists a write only some time after it, so its score is too low. {remedy}"
        elif held and not any(held) and not memory.built_in and not memory.declares("wait"):
            yield f"Warning: {memory.name} never held an entry. {remedy}"
    probed = [score.probe_accuracy for score in scores if score.probe_accuracy and score.tokens_held is not None]
    if "full_history" in systems.settings.probe_controls and any("full_history" not in own for own in probed):
        yield "A history is too long for the answerer's context, so the full-history control has no score."


def unlike_entries(scores: list[RetentionScore]) -> Iterator[str]:
    """An entry budget favours the system with the longer entries."""
    held: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for score in scores:
        if score.budget and not score.token_budget and score.tokens_held and score.entries_held:
            held[score.memory].append((score.tokens_held, score.entries_held))
    sizes = sorted((sum(t for t, _ in own) / sum(n for _, n in own), name) for name, own in held.items())
    if sizes and sizes[-1][0] > _UNLIKE_SIZES * sizes[0][0]:
        yield (
            f"Warning: entries have about {sizes[-1][0]:.0f} tokens in {sizes[-1][1]} and {sizes[0][0]:.0f} in "
            f"{sizes[0][1]}, so a budget in entries favours the first. Use --budget none --token-budget N."
        )
