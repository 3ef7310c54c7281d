"""A fact is scored only if a judge finds the user turn that states it."""

from pydantic import BaseModel, StrictBool

from permem_gen.benchmark.formats.run.plan import Plan, Point
from permem_gen.benchmark.schema import Fact, ForgetRequest, Session, Turn
from permem_gen.core.words import words
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages.dialogue import simulate
from permem_gen.generation.stages.scenes import Scene
from permem_gen.llm.client import Client
from permem_gen.llm.forms import Text, answers, integer, narrowed, numbered


class _Finding(BaseModel):
    quote: Text


async def write_session(scene: Scene, plan: Plan, recipe: Recipe, client: Client) -> Session:
    """Redo the dialogue, at the same length, while facts are missing; keep the take that states the most."""
    asked_anew = recipe.settings.redo.count(f"{plan.persona.id}:{scene.session_id}")
    takes: list[Session] = []
    missed: list[Point] = []
    for redo in range(recipe.settings.dialogue.redos + 1):
        here = client.at(scene.session_id, *["anew"] * asked_anew, redo)
        dialogue = await simulate(scene, missed, plan, recipe, here)
        found = await _find(scene, dialogue, here.in_stage("grounding").playing("judge"))
        takes.append(_session(scene, dialogue, found))
        if not (missed := [point for point in _scored(scene) if point not in found]):
            break
    return max(takes, key=lambda take: len(take.gt_memory) + len(take.forgets))


def in_sequence(sessions: list[Session], plan: Plan) -> list[Session]:
    """Put the sessions in order. Only grounded facts supersede, are superseded or are forgotten."""
    grounded = {fact.id for session in sessions for fact in session.gt_memory}
    planned = {fact.id: fact.supersedes for fact in plan.facts}

    def linked(fact: Fact) -> Fact:
        return fact.model_copy(update={"supersedes": planned[fact.id] if planned[fact.id] in grounded else None})

    def joined(session: Session) -> Session:
        forgets = [request for request in session.forgets if request.fact_id in grounded]
        return session.model_copy(update={"gt_memory": list(map(linked, session.gt_memory)), "forgets": forgets})

    return [joined(session) for session in sorted(sessions, key=lambda session: session.session_id)]


def _scored(scene: Scene) -> list[Point]:
    """The facts, then the requests to forget."""
    points = scene.event.points
    return [point for point in points if point.fact] + [point for point in points if point.forgets]


async def _find(scene: Scene, dialogue: list[Turn], judge: Client) -> dict[Point, int]:
    """The turn in which each point is made, for those that are."""
    if not (points := _scored(scene)):
        return {}
    # The judge sees only the user's side, so what only the assistant says cannot pass.
    turns = [index for index, turn in enumerate(dialogue) if turn.role == "user"]
    # A small judge points at the wrong turn, so where turns were started with the facts it is shown only those.
    turns = sorted({turns[cue.message - 1] for cue in scene.cues if cue.point.said}) or turns
    finding = narrowed(_Finding, message=integer(1, len(turns)), verdict=StrictBool)
    messages = [dialogue[index].content for index in turns]
    form = numbered("fact", [finding] * len(points))
    requests = [point.text for point in points if point.forgets]
    filled = await judge.fill(
        form, "dialogues/grounding", messages=messages, facts=scene.event.facts, requests=requests
    )
    return {
        point: turns[_quoted(found.quote, messages, found.message - 1)]
        for point, found in zip(points, answers(filled), strict=True)
        if found.verdict
    }


def _quoted(quote: str, messages: list[str], named: int) -> int:
    """Judges miscount more often than they misquote, so a quote that stands in another message wins."""
    wanted = " ".join(words(quote))
    holding = [index for index, message in enumerate(messages) if wanted and wanted in " ".join(words(message))]
    return named if named in holding or not holding else holding[0]


def _session(scene: Scene, dialogue: list[Turn], found: dict[Point, int]) -> Session:
    event, slot = scene.event, scene.slot
    return Session(
        session_id=scene.session_id,
        month=slot.month,
        date=slot.date,
        domain=event.ref.domain,
        memory_required=event.ref.project_id is not None,
        project_id=event.ref.project_id,
        project_title=event.project_title,
        event_id=event.ref.event_id,
        event_title=event.title,
        event_description=event.description,
        gt_memory=[p.fact.model_copy(update={"evidence_turn": turn}) for p, turn in found.items() if p.fact],
        ungrounded=[point.fact.id for point in event.points if point.fact and point not in found],
        forgets=[ForgetRequest(fact_id=p.forgets, evidence_turn=turn) for p, turn in found.items() if p.forgets],
        dialogue=dialogue,
        anchor_life_event=slot.anchor_life_event,
        cross_domain_links=slot.links,
    )
