"""The stages that take a persona to a finished history. To add a planning stage, give it a line in `STAGES`."""

from typing import NamedTuple


class PipelineStage(NamedTuple):
    plans: str
    """`module:function` in this package: `async (plan, recipe, client) -> plan`. The graph runs those with none."""
    settings: tuple[str, ...] = ()
    """The starts of the names of the settings and roles that it is the first to read."""


# In order. A stage's prompts are in the folder of its name. A setting that is listed nowhere counts for the first.
STAGES = {
    "profile": PipelineStage("profile:write_profile", ("plan.earliest_start",)),
    "skeleton": PipelineStage(
        "skeleton:write_skeleton", ("plan.", "planner ", "aids.started_turns", "aids.projects_at_once")
    ),
    "timeline": PipelineStage("timeline:write_timeline", ("plan.repairs", "plan.forget_requests")),
    "shift": PipelineStage("shift:write_shift", ("variant", "shifts", "plan.after_shift")),
    "dialogues": PipelineStage("", ("redo", "dialogue.", "user ", "agent ", "aids.max_sentences")),
    "quality": PipelineStage("", ("quality.",)),
}


def reached(last_complete: str | None, stage: str) -> bool:
    order = list(STAGES)
    return last_complete is not None and order.index(last_complete) >= order.index(stage)


def first_to_read(setting: str) -> str:
    """The stage with the longest listed start of this name."""
    starts = {start: name for name, stage in STAGES.items() for start in (*stage.settings, f"prompt {name}/")}
    return starts.get(max(filter(setting.startswith, starts), key=len, default=""), next(iter(STAGES)))
