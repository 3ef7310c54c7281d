"""The warm-up's data: from a seed session, the earlier ones that explain it, with what to save and what to recall."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import BaseModel

from permem_gen.benchmark.schema import Turn
from permem_gen.llm.client import Client
from permem_gen.llm.forms import Text, integer, list_of, narrowed
from permem_gen.scoring.protocol import Chat
from permem_gen.training.context import FoldContext
from permem_gen.training.turns import Candidate, History, condensed

_PREQUELS = 4
_SEEDS_A_USER = 3
_BETWEEN_PREQUELS = datetime.timedelta(weeks=3)
_ANGLES = ("a decision that they made", "a limit that they must work within", "a habit or a taste of theirs")


@dataclass(frozen=True)
class Episode:
    """One session of a storyline."""

    turns: list[Candidate]
    needed: list[tuple[Candidate, Candidate]]
    """Each turn to save, after the later query that needs it."""


class _Prequel(BaseModel):
    explains: int
    needed: Text
    passing: list[str]


def storylines(context: FoldContext, histories: list[History]) -> list[Episode]:
    models = context.models
    if not models.teaches:
        return [episode for history in histories for episode in _traced(context, history)]
    context.log.doing("writing storylines")
    writing = [
        models.attempt(user, f"storyline {number} of seed {seed}", _written(context, turns, angle, teacher))
        for history in histories
        if (teacher := models.teacher(user := history.user.id))
        for seed, turns in enumerate(_seeds(context, history), 1)
        for number, angle in enumerate(_ANGLES, 1)
    ]
    return [episode for storyline in models.run(writing) for episode in storyline or ()]


def _seeds(context: FoldContext, history: History) -> list[list[Candidate]]:
    sessions = [turns for turns in history.sessions if turns]
    return context.dice("seeds", history.user.id).sample(sessions, min(len(sessions), _SEEDS_A_USER))


async def _written(context: FoldContext, later: list[Candidate], angle: str, client: Client) -> list[Episode]:
    episodes = []
    for _ in range(_PREQUELS):
        form = narrowed(_Prequel, explains=integer(1, len(later)), passing=list_of(Text, 2))
        shown = [turn.text for turn in later] if context.settings.by_sentence else later[0].chat.user_messages
        prequel = await client.fill(form, "learn/prequel", said=shown, angle=angle)
        said = context.dice(prequel.needed).sample([prequel.needed, *prequel.passing], 3)
        chat = Chat(later[0].chat.date - _BETWEEN_PREQUELS, tuple(Turn(role="user", content=text) for text in said))
        turns = [context.candidates.of_text(condensed(text), chat) for text in said]
        episodes.append(Episode(turns, [(later[prequel.explains - 1], turns[said.index(prequel.needed)])]))
        later = turns
    return episodes


def _traced(context: FoldContext, history: History) -> Iterator[Episode]:
    """With no model to write them, a project's last session is the seed, and its own sessions lead back from it."""
    pairs = [(session, turns) for session, turns in zip(history.user.sessions, history.sessions, strict=True) if turns]
    seeds: dict[tuple[str, int | None], list[Chat]] = {}
    for session, turns in reversed(pairs):
        later = seeds.setdefault((session.domain, session.project_id), [])
        later.append(turns[0].chat)
        if session.project_id is None or len(later) <= 1 + _PREQUELS:
            facts = [fact for fact in session.gt_memory if fact in history.stating]
            queries = [context.candidates.of_text(fact.probing_question or fact.fact, later[0]) for fact in facts]
            yield Episode(turns, list(zip(queries, map(history.stating.__getitem__, facts), strict=True)))
