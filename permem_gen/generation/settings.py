"""The settings of `generate`. The defaults here are the `standard` preset."""

import datetime
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from permem_gen.benchmark.schema import Variant
from permem_gen.core.config import merged, read_config, resolve_settings
from permem_gen.core.decoding import PathLike
from permem_gen.core.errors import InputError, suggestion
from permem_gen.core.settings import Name, Settings
from permem_gen.llm.settings import CallSettings, Role, Roles

Preset = Literal["demo", "standard", "paper"]
ROLES: tuple[Role, ...] = ("profiler", "planner", "user", "agent", "judge")


def _pair(value: Any) -> Any:
    return (value, value) if isinstance(value, int) else value


def _between(least: int, most: int) -> AfterValidator:
    def check(span: tuple[int, int]) -> tuple[int, int]:
        if not least <= span[0] <= span[1] <= most:
            raise ValueError(f"should be a number, or [low, high] in that order, from {least} to {most}")
        return span

    return AfterValidator(check)


Span = Annotated[tuple[int, int], BeforeValidator(_pair)]
"""The lowest and the highest value of a number that is drawn at random."""


class ByFrequency(Settings):
    high: Annotated[int, Field(ge=1, le=52)]
    medium: Annotated[int, Field(ge=1, le=52)]
    low: Annotated[int, Field(ge=1, le=52)]


class SpanByFrequency(Settings):
    high: Annotated[Span, _between(1, 10)]
    medium: Annotated[Span, _between(1, 10)]
    low: Annotated[Span, _between(1, 10)]


class PhaseSettings(Settings):
    months: Annotated[Span, _between(1, 120)]
    projects: ByFrequency
    sessions: Annotated[Span, _between(2, 1000)] | Literal["by_frequency"]
    """Counts that follow from the domains' frequencies are scaled to about this many sessions."""


class PlanSettings(Settings):
    long_horizon_domains: Annotated[int, Field(ge=1, le=20)] = 3
    transient_domains: Annotated[int, Field(ge=1, le=20)] = 4
    long_horizon_share: Annotated[float, Field(ge=0.1, le=0.9)] = 0.55
    before_shift: PhaseSettings = PhaseSettings(
        months=(15, 20), projects=ByFrequency(high=5, medium=3, low=2), sessions=(47, 61)
    )
    after_shift: PhaseSettings = PhaseSettings(
        months=(12, 12), projects=ByFrequency(high=4, medium=3, low=2), sessions=(43, 57)
    )
    events_per_project: SpanByFrequency = SpanByFrequency(high=(3, 5), medium=(2, 4), low=(2, 3))
    weeks_between_transient: ByFrequency = ByFrequency(high=4, medium=8, low=12)
    facts_per_event: Annotated[Span, _between(0, 5)] = (1, 2)
    profile_fact_share: Annotated[float, Field(ge=0, le=1)] = 0.3
    supersede_chance: Annotated[float, Field(ge=0, le=1)] = 0.35
    ambiguous_share: Annotated[float, Field(ge=0, le=1)] = 0.85
    aside_share: Annotated[float, Field(ge=0, le=1)] = 0.15
    forget_requests: Annotated[int, Field(ge=0, le=20)] = 1
    """In each phase."""
    repairs: Annotated[int, Field(ge=0, le=5)] = 1
    """How often a plan may be judged, and what is faulted written again."""
    months_per_anchor: Annotated[int, Field(ge=1)] = 6
    earliest_start: Annotated[datetime.date, Field(ge=datetime.date(1900, 1, 1), le=datetime.date(2200, 1, 1))] = (
        datetime.date(2023, 1, 1)
    )


class DialogueSettings(Settings):
    exchanges: Annotated[Span, _between(1, 50)] = (4, 10)
    transient_exchanges: Annotated[Span, _between(1, 50)] | None = None
    """Makes length depend on the label, as in the paper."""
    reply_words: Annotated[int, Field(ge=10, le=5000)] | None = None
    """About how long the assistant's turns are. Otherwise the model decides."""
    redos: Annotated[int, Field(ge=0, le=10)] = 2


class QualitySettings(Settings):
    dialogues_per_user: Annotated[int, Field(ge=0)] = 5


class Aids(Settings):
    """Help for small models. Frontier models do better without it."""

    small_prompts: bool = False
    started_turns: bool = False
    items_per_call: Annotated[int, Field(ge=1, le=20)] = 10
    projects_at_once: Annotated[int, Field(ge=1)] = 1
    """It has no effect, as all projects are planned at once. Older configs set it."""
    max_sentences: Annotated[int, Field(ge=1)] | None = None


class GenerateSettings(CallSettings):
    preset: Preset = "standard"
    users: Annotated[int, Field(ge=1)] = 20
    twins: bool = False
    variant: Variant = "static"
    shifts: Annotated[int, Field(ge=1, le=20)] = 1
    """In a dynamic history."""
    language: Annotated[Name, Field(max_length=80)] = "English"
    personas: Name | None = None
    min_age: Annotated[int, Field(ge=0)] = 18
    domains: Name | list[Name] | None = None
    prompts: Name | None = None
    redo: list[Name] = []
    """Sessions to write anew, as USER:SESSION. Each mention is a further take."""
    plan: PlanSettings = PlanSettings()
    dialogue: DialogueSettings = DialogueSettings()
    quality: QualitySettings = QualitySettings()
    aids: Aids = Aids()

    @field_validator("roles")
    @classmethod
    def _has_a_panel(cls, roles: Roles) -> Roles:
        if len(roles.judges) < 2:
            raise ValueError("generating needs at least two [[roles.judges]], so that their agreement can be measured")
        return roles


_PLAIN_HISTORY = {"ambiguous_share": 0, "aside_share": 0, "forget_requests": 0}
AS_IN_PIPELINE_1 = {"plan": _PLAIN_HISTORY, "dialogue": {"reply_words": None}}
"""The settings that pipeline 1 lacked, as it behaved. A run that it began goes on with these."""

PRESETS: dict[Preset, dict[str, Any]] = {
    "standard": {},
    "paper": {
        "plan": {
            "before_shift": {"months": (12, 24), "sessions": "by_frequency"},
            "after_shift": {"sessions": "by_frequency"},
            "facts_per_event": (0, 3),
            **_PLAIN_HISTORY,
        },
        "dialogue": {"exchanges": (4, 10), "transient_exchanges": (2, 5), "reply_words": 750},
    },
    "demo": {
        "users": 1,
        "domains": [
            "Career Development & Job Search",
            "Personal Finance & Investment",
            "Recipe Advice & Meal Planning",
            "Shopping & Product Research",
            "Sport & Physical Activity",
            "Travel Planning",
        ],
        "plan": {
            "long_horizon_domains": 2,
            "transient_domains": 4,
            "long_horizon_share": 0.6,
            "before_shift": {"months": 6, "projects": {"high": 2, "medium": 2, "low": 2}, "sessions": 10},
            "after_shift": {"months": 4, "projects": {"high": 1, "medium": 1, "low": 1}, "sessions": 8},
            "events_per_project": {"high": 3, "medium": 3, "low": 3},
            "facts_per_event": 1,
            "supersede_chance": 0,
            "profile_fact_share": 0,
            **_PLAIN_HISTORY,
        },
        "dialogue": {"exchanges": 2, "redos": 1},
        "quality": {"dialogues_per_user": 1},
        "aids": {
            "small_prompts": True,
            "started_turns": True,
            "items_per_call": 1,
            "projects_at_once": 2,
            "max_sentences": 2,
        },
    },
}


def generate_settings(
    config: PathLike | None, flags: Mapping[str, Any], *, begun_by_pipeline_1: bool
) -> GenerateSettings:
    written = read_config(config)
    preset = flags.get("preset") or written.get("preset", "standard")
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f"There is no preset '{preset}'. {suggestion(str(preset), PRESETS)}")
    defaults = merged(GenerateSettings().model_dump(include={"plan"}), PRESETS[preset])
    if begun_by_pipeline_1:
        defaults = merged(defaults, AS_IN_PIPELINE_1)
    if flags.get("shifts") or written.get("shifts", 1) != 1:
        defaults["variant"] = "dynamic"
    return resolve_settings(GenerateSettings, defaults, written, flags, config)
