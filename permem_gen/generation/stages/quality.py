"""A panel of models rates a user's profile, skeleton and some dialogues by the paper's criteria."""

from collections.abc import Set
from itertools import zip_longest
from typing import Any

from pydantic import BaseModel, StrictBool

from permem_gen.benchmark.formats.run.plan import Plan
from permem_gen.benchmark.schema import Rating, Session, User
from permem_gen.core.records import Failure
from permem_gen.generation.recipe import Recipe
from permem_gen.llm.client import Client, or_failure, together
from permem_gen.llm.forms import Text, integer, narrowed, one_of

_PROFILE_CRITERIA = ("domains_fit", "no_contradiction", "fields_agree", "reasons_believable")
_SKELETON_CRITERIA = ("persona_fit", "sensible_size", "coherent_timeline", "realism")
_DIALOGUE_SCALES = ("skeleton_fit", "natural_facts")
_PASS_MARK = 4


class _Review(BaseModel):
    reason: Text


class _Criterion(BaseModel):
    verdict: StrictBool


def sample_of(plan: Plan, recipe: Recipe) -> set[int]:
    """The ids of the sessions to rate, taken from the two labels in turn."""
    rng, events = recipe.dice(plan, "quality"), [event for _, event in plan.schedule()]
    ids = rng.sample(range(1, len(events) + 1), len(events))
    kinds = [
        [n for n in ids if (events[n - 1].ref.project_id is None) == label] for label in rng.sample([True, False], 2)
    ]
    in_turn = [number for pair in zip_longest(*kinds) for number in pair if number]
    return set(in_turn[: recipe.settings.quality.dialogues_per_user])


async def rate_user(user: User, sample: Set[int], client: Client) -> tuple[list[Rating], list[Failure]]:
    """`sample` holds the ids of the sessions to rate. A judge that fails leaves a failure, never a rating."""
    steps = []
    for judge in client.panel():
        steps += [or_failure(rate(user, judge), "quality") for rate in (rate_profile, rate_skeleton)]
        steps += [
            or_failure(rate_dialogue(user, s, judge), "quality", s.session_id)
            for s in user.sessions
            if s.session_id in sample
        ]
    results = await together(steps)
    return [r for r in results if isinstance(r, Rating)], [r for r in results if isinstance(r, Failure)]


async def rate_profile(user: User, judge: Client) -> Rating:
    form = narrowed(_Review, **dict.fromkeys(_PROFILE_CRITERIA, _Criterion))
    entries = [entry for entry in user.profile if entry.accepted]
    review = await judge.at("profile").fill(form, "quality/profile", persona=user.persona, entries=entries)
    return _rating(review, judge, user=user.id, item="profile")


async def rate_skeleton(user: User, judge: Client) -> Rating:
    form = narrowed(_Review, **dict.fromkeys(_SKELETON_CRITERIA, _Criterion))
    values = {"persona": user.persona, "sessions": user.sessions, "shift": user.shift, "shifts": user.shifts}
    review = await judge.at("skeleton").fill(form, "quality/skeleton", **values)
    return _rating(review, judge, user=user.id, item="skeleton")


async def rate_dialogue(user: User, session: Session, judge: Client) -> Rating:
    facts = {f"fact_{n}": one_of(["yes", "partial", "no"]) for n, _ in enumerate(session.gt_memory, 1)}
    form = narrowed(_Review, **facts, **dict.fromkeys(_DIALOGUE_SCALES, integer(1, 5)), no_critical_flaw=_Criterion)
    review = await judge.at(session.session_id).fill(form, "quality/dialogue", persona=user.persona, session=session)
    return _rating(review, judge, user=user.id, item="dialogue", session_id=session.session_id)


def _rating(review: _Review, judge: Client, **item: Any) -> Rating:
    marks = {name: mark.verdict if isinstance(mark, _Criterion) else mark for name, mark in review if name != "reason"}
    criteria_met = all(mark for mark in marks.values() if isinstance(mark, bool))
    passed = criteria_met and all(marks[scale] >= _PASS_MARK for scale in _DIALOGUE_SCALES if scale in marks)
    return Rating(**item, rater=name_of(judge), rater_kind="model", passed=passed, marks=marks, reason=review.reason)


def name_of(judge: Client) -> str:
    return f"judge {judge.seat + 1} ({judge.model.name})"
