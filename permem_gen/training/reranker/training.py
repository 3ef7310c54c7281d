"""REINFORCE on probing questions: five of twenty entries are passed on, and each earns by being cited."""

from dataclasses import dataclass
from statistics import fmean

import torch
from pydantic import BaseModel
from torch import Tensor

from permem_gen.benchmark.schema import Fact, User
from permem_gen.core.errors import InputError
from permem_gen.llm.forms import integer, list_of, narrowed
from permem_gen.scoring.lives import lives
from permem_gen.scoring.memories.rmm import Rmm
from permem_gen.scoring.probes import askable
from permem_gen.training import losses, rewards
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures
from permem_gen.training.policy.demonstrations import memory_writer, taught
from permem_gen.training.reranker.model import RETRIEVED, Reranker
from permem_gen.training.stages import Stage

_PASSED_ON = 5
_TEMPERATURE = 0.5
_BATCH = 4


@dataclass(frozen=True)
class _Search:
    user: str
    fact: Fact
    entries: list[str]
    vectors: Tensor
    """The question's, and then the entries'."""
    helpful: list[bool]


class _Cited(BaseModel):
    answer: str
    cited: list[int]


def train(context: FoldContext) -> None:
    settings = context.settings.rmm
    searches, unseen = _searches(context, context.users), _searches(context, context.left_out)
    if not searches:
        raise InputError("The reranker learns from probing questions that some entry answers, and there are none.")
    reranker = Reranker(searches[0].vectors.shape[1])

    def objective(step: int) -> tuple[Tensor, Figures]:
        batch = context.dice("rerank", step).choices(searches, k=_BATCH)
        scores = [reranker(search.vectors[0], search.vectors[1:]) / _TEMPERATURE for search in batch]
        picks = [(own - torch.empty_like(own).exponential_().log()).argsort(descending=True) for own in scores]
        cited = context.models.run(
            _cited(context, s, p[:_PASSED_ON].tolist()) for s, p in zip(batch, picks, strict=True)
        )
        loss, earned = 0 * scores[0].sum(), []
        for own, order, marks in zip(scores, picks, cited, strict=True):
            if marks is not None:
                paid = list(map(rewards.citation_reward, marks))
                log_probs = losses.ranking_log_probs(own[order])[: len(paid)]
                loss = loss + losses.reinforce_loss(log_probs, torch.tensor(paid), settings.baseline) / _BATCH
                earned += paid
        return loss, {"reward": fmean(earned)} if earned else {}

    context.log.measure("untrained", lambda: _measured(reranker, unseen))
    steps = context.steps(settings.steps)
    stage = Stage(context, "reinforce", reranker, reranker.parameters(), steps, settings.learning_rate, rewarded=True)
    stage.minimise(objective)
    context.log.measure("trained", lambda: _measured(reranker, unseen))
    reranker.save(context.folder)


def _searches(context: FoldContext, users: list[User]) -> list[_Search]:
    """Each fact is asked for in the last session that needs it, of the teacher's summaries or else of the turns."""
    scenes = taught(context, memory_writer(context, Rmm), users) if context.models.teaches else []
    summaries = {(scene.user, scene.session.session_id): scene.after for scene in scenes}
    searches = []
    for user, history in zip(users, context.histories(users), strict=True):
        for life in askable(lives(user, len(user.sessions), "exact")):
            fact, now = life.fact, life.checks[-1]
            turns = [turn.text for session in history.sessions[: now + 1] for turn in session]
            held = summaries.get((user.id, user.sessions[now].session_id), []) if context.models.teaches else turns
            found = [held[index] for index in context.embedder.nearest(fact.probing_question, held, RETRIEVED)]
            stating = history.stating[fact].text if fact in history.stating else None
            helpful = [entry == stating or rewards.holds_answer(entry, fact.answer) for entry in found]
            if any(helpful) or (found and context.models.rewards):
                vectors = torch.from_numpy(context.embedder([fact.probing_question, *found]))
                searches.append(_Search(user.id, fact, found, vectors, helpful))
    return searches


async def _cited(context: FoldContext, search: _Search, picked: list[int]) -> list[bool] | None:
    if not (judge := context.models.judge(search.user)):
        return [search.helpful[index] for index in picked]
    form = narrowed(_Cited, cited=list_of(integer(1, len(picked)), 0, len(picked)))
    shown = [search.entries[index] for index in picked]
    answering = judge.playing("answerer").fill(form, "learn/cite", question=search.fact.probing_question, entries=shown)
    reply = await context.models.attempt(search.user, f"answering for {search.fact.id}", answering)
    return [number in reply.cited for number in range(1, len(picked) + 1)] if reply else None


def _measured(reranker: Reranker, unseen: list[_Search]) -> Figures:
    """Among the questions whose answer was retrieved at all."""
    ranks = [
        [search.helpful[index] for index in reranker.order(search.vectors[0], search.vectors[1:])].index(True)
        for search in unseen
        if any(search.helpful)
    ]
    return {f"recall_at_{count}": fmean(rank < count for rank in ranks) for count in (1, _PASSED_ON) if ranks}
