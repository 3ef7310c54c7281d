"""The graph for one user. It picks up after the last stage that is complete, and stops at a failure."""

import operator
from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Send
from langsmith import tracing_context

from permem_gen.benchmark.formats.run.plan import Plan, UserProgress
from permem_gen.benchmark.schema import Rating, Session
from permem_gen.core.records import Failure
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.stages import STAGES, reached
from permem_gen.generation.stages.grounding import in_sequence, write_session
from permem_gen.generation.stages.quality import rate_user, sample_of
from permem_gen.generation.stages.scenes import Scene, set_scenes
from permem_gen.llm.client import Client, or_failure

_PLANNERS = {name: stage.plans for name, stage in STAGES.items() if stage.plans}


@dataclass(frozen=True)
class _Context:
    recipe: Recipe
    client: Client
    until: str


class _State(TypedDict):
    plan: Plan
    stage: str | None
    takes: Annotated[list[Session], operator.add]
    sessions: list[Session]
    ratings: list[Rating]
    failures: Annotated[list[Failure], operator.add]


class _SessionJob(TypedDict):
    plan: Plan
    scene: Scene


async def generate_user(
    progress: UserProgress, sessions: list[Session], recipe: Recipe, until: str, client: Client
) -> tuple[UserProgress, list[Session], list[Rating]]:
    """Take a user from their saved progress and sessions as far as `until`."""
    start = _State(plan=progress.plan, stage=progress.stage, takes=sessions, sessions=sessions, ratings=[], failures=[])
    # LangGraph would otherwise upload every state if the shell has LangSmith set up for some other project.
    with tracing_context(enabled=False):
        end = await _graph().ainvoke(start, context=_Context(recipe, client, until))
    failures = sorted(end["failures"], key=lambda failure: (failure.stage, failure.session_id or 0))
    return UserProgress(plan=end["plan"], stage=end["stage"], failures=failures), end["sessions"], end["ratings"]


@cache
def _graph() -> CompiledStateGraph[_State, _Context, _State, _State]:
    graph = StateGraph(_State, context_schema=_Context)
    for stage in _PLANNERS:
        graph.add_node(stage, _planning(stage))
    graph.add_node("session", _session, input_schema=_SessionJob)
    graph.add_node("dialogues", _dialogues)
    graph.add_node("quality", _quality)
    for source in (START, *_PLANNERS):
        graph.add_conditional_edges(source, _next_stage, [*STAGES, "session", END])
    graph.add_edge("session", "dialogues")
    graph.add_conditional_edges("dialogues", _after_dialogues, ["quality", END])
    graph.add_edge("quality", END)
    return graph.compile()


async def _next_stage(state: _State) -> str | list[Send]:
    context, plan = get_runtime(_Context).context, state["plan"]
    progress = UserProgress(plan=plan, stage=state["stage"])
    if state["failures"] or progress.passed_over or reached(progress.stage, context.until):
        return END
    stage = next(stage for stage in STAGES if not reached(progress.stage, stage))
    if stage != "dialogues":
        return stage
    done = {session.session_id for session in state["takes"]}
    scenes = [scene for scene in set_scenes(plan, context.recipe) if scene.session_id not in done]
    return [Send("session", _SessionJob(plan=plan, scene=scene)) for scene in scenes] or stage


async def _after_dialogues(state: _State) -> str:
    """A session that can never be written must not keep the others from being rated."""
    return "quality" if state["sessions"] and get_runtime(_Context).context.until == "quality" else END


def _planning(stage: str) -> Any:
    write = resolve_name(f"permem_gen.generation.stages.{_PLANNERS[stage]}")

    async def node(state: _State, runtime: Runtime[_Context]) -> dict[str, Any]:
        context = runtime.context
        plan = await or_failure(write(state["plan"], context.recipe, context.client.in_stage(stage)), stage)
        return {"failures": [plan]} if isinstance(plan, Failure) else {"plan": plan, "stage": stage}

    return node


async def _session(state: _SessionJob, runtime: Runtime[_Context]) -> dict[str, Any]:
    context, scene = runtime.context, state["scene"]
    writing = write_session(scene, state["plan"], context.recipe, context.client.in_stage("dialogues"))
    session = await or_failure(writing, "dialogues", scene.session_id)
    return {"failures" if isinstance(session, Failure) else "takes": [session]}


async def _dialogues(state: _State) -> dict[str, Any]:
    sessions = in_sequence(state["takes"], state["plan"])
    return {"sessions": sessions, "stage": state["stage"] if state["failures"] else "dialogues"}


async def _quality(state: _State, runtime: Runtime[_Context]) -> dict[str, Any]:
    plan, recipe = state["plan"], runtime.context.recipe
    user = plan.as_user(state["sessions"])
    ratings, failures = await rate_user(user, sample_of(plan, recipe), runtime.context.client.in_stage("quality"))
    stage = state["stage"] if failures or state["failures"] else "quality"
    return {"ratings": ratings, "failures": failures, "stage": stage}
