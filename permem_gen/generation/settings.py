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
    """How long the phase lasts."""
    projects: ByFrequency
    """The projects in a long-horizon domain, by how often the person uses that domain."""
    sessions: Annotated[Span, _between(2, 1000)] | Literal["by_frequency"]
    """The number of sessions that the counts of projects and events are scaled to. `by_frequency` leaves them
    unscaled."""


class PlanSettings(Settings):
    long_horizon_domains: Annotated[int, Field(ge=1, le=20)] = 3
    """The most long-horizon domains that one user has."""
    transient_domains: Annotated[int, Field(ge=1, le=20)] = 4
    """The most transient domains that one user has."""
    long_horizon_share: Annotated[float, Field(ge=0.1, le=0.9)] = 0.55
    """The share of a phase's sessions that are steps of projects."""
    before_shift: PhaseSettings = PhaseSettings(
        months=(15, 20), projects=ByFrequency(high=5, medium=3, low=2), sessions=(47, 61)
    )
    after_shift: PhaseSettings = PhaseSettings(
        months=(12, 12), projects=ByFrequency(high=4, medium=3, low=2), sessions=(43, 57)
    )
    events_per_project: SpanByFrequency = SpanByFrequency(high=(3, 5), medium=(2, 4), low=(2, 3))
    """The sessions in a project, by how often the person uses its domain."""
    weeks_between_transient: ByFrequency = ByFrequency(high=4, medium=8, low=12)
    """The gap between two sessions of a transient domain, by how often it is used."""
    facts_per_event: Annotated[Span, _between(0, 5)] = (1, 2)
    """The new facts in a step of a project, and the details in a transient event."""
    profile_fact_share: Annotated[float, Field(ge=0, le=1)] = 0.3
    """The chance that a fact is a lasting `user_profile` fact."""
    supersede_chance: Annotated[float, Field(ge=0, le=1)] = 0.35
    """The chance that an event also changes an earlier `ongoing_state` fact of its project."""
    ambiguous_share: Annotated[float, Field(ge=0, le=1)] = 0.85
    """The share of sessions that are planned to give no sign of their label."""
    aside_share: Annotated[float, Field(ge=0, le=1)] = 0.15
    """The share of transient sessions that hold a lasting fact."""
    forget_requests: Annotated[int, Field(ge=0, le=20)] = 1
    """How many times in each phase the user asks that a fact be forgotten."""
    repairs: Annotated[int, Field(ge=0, le=5)] = 1
    """How many times a phase's plan may be judged, and what is faulted written again."""
    months_per_anchor: Annotated[int, Field(ge=1)] = 6
    """The months from one anchor life event, which links sessions of different domains, to the next."""
    earliest_start: Annotated[datetime.date, Field(ge=datetime.date(1900, 1, 1), le=datetime.date(2200, 1, 1))] = (
        datetime.date(2023, 1, 1)
    )
    """Each history begins in the twelve months from this date."""


class DialogueSettings(Settings):
    exchanges: Annotated[Span, _between(1, 50)] = (4, 10)
    """The length of a session. An exchange is a user turn and its reply."""
    transient_exchanges: Annotated[Span, _between(1, 50)] | None = None
    """Another length for transient sessions. Length then gives the label away, as it does in the paper."""
    reply_words: Annotated[int, Field(ge=10, le=5000)] | None = None
    """About how long the assistant's turns are. Otherwise the model decides. 750 is meant to give the paper's 6,000
    tokens a session."""
    redos: Annotated[int, Field(ge=0, le=10)] = 2
    """How many more times a dialogue is written if it misses a fact."""


class QualitySettings(Settings):
    dialogues_per_user: Annotated[int, Field(ge=0)] = 5
    """How many of each user's sessions the judges rate."""


class Aids(Settings):
    """Help for small models. Frontier models do better without it."""

    small_prompts: bool = False
    """Use short prompts with worked examples, and only the gist of the persona. There is then no outline, anchor or
    repair."""
    started_turns: bool = False
    """Begin the user's turn with the fact, in the first person. The judge then checks only that turn."""
    items_per_call: Annotated[int, Field(ge=1, le=20)] = 10
    """How many domains or transient events go into one form."""
    projects_at_once: Annotated[int, Field(ge=1)] = 1
    """It has no effect, and is accepted because older configs set it."""
    max_sentences: Annotated[int, Field(ge=1)] | None = None
    """The number of sentences after which the embedded model ends a turn."""


class GenerateSettings(CallSettings):
    preset: Preset = "standard"
    """The set of defaults to start from."""
    users: Annotated[int, Field(ge=1)] = 20
    """How many users to generate."""
    twins: bool = False
    """Make two users of each persona, with opposite labels."""
    variant: Variant = "static"
    """A `dynamic` history goes on after a shift, and a `static` one stops before it."""
    shifts: Annotated[int, Field(ge=1, le=20)] = 1
    """The life events in a dynamic history. Each is followed by a phase as `plan.after_shift` has it."""
    language: Annotated[Name, Field(max_length=80)] = "English"
    """The language of all generated text."""
    personas: Name | None = None
    """A file, a folder or `hf://datasets/...`. Otherwise the built-in personas are used."""
    min_age: Annotated[int, Field(ge=0)] = 18
    """Personas below this age are left out."""
    domains: Name | list[Name] | None = None
    """A file of domains, or a list of their names. Otherwise the paper's 20 are used."""
    prompts: Name | None = None
    """A folder of prompt files that replace the built-in ones."""
    redo: list[Name] = []
    """With `--from`, the sessions to write anew, as `USER:SESSION`. Each mention is a further take."""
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
