"""What a finished training shows."""

from permem_gen.core.display import table
from permem_gen.llm.usage import usage_table
from permem_gen.training.folder import Training


def training_text(training: Training) -> str:
    left_out = sum(len(split.left_out) for split in training.splits) or len(training.users)
    models = ", ".join(f"{model['model']} ({role})" for role, model in training.models.items())
    opening = [
        f"{training.method} on {training.benchmark}: {len(training.users)} users, {len(training.splits)} model(s).",
        *([f"Called: {models}."] if models else []),
        *training.notes,
    ]
    if failures := training.failures:
        opening.append(
            f"{len(failures)} step(s) failed, and were left out of training. The first, {failures[0].what} for "
            f"{failures[0].user}: {failures[0].message}"
        )
    parts = ["\n".join(opening)]
    parts.append(usage_table(training.usage) if training.usage else "Cost: none, as no teacher or judge was called.")
    rows = [
        [stage, name, *(f"{value:.3f}" for value in ends)]
        for stage, figures in training.stages.items()
        for name, ends in figures.items()
    ]
    if rows:
        parts.append("Learning curve\n" + table(["Stage", "Figure", "First fifth", "Last fifth"], rows, labels=2))
    moments = training.left_out
    rows = [
        [name, *(f"{figures[name]:.3f}" if name in figures else "-" for figures in moments.values())]
        for name in dict.fromkeys(name for figures in moments.values() for name in figures)
    ]
    if rows:
        parts.append(f"On the {left_out} user(s) left out\n" + table(["Figure", *map(str.capitalize, moments)], rows))
    return "\n\n".join(parts)
