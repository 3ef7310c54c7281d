"""Whether a trained MemFold reads its memory: `python -m permem_gen.training.memfold.answer_loss DIR BENCH SPLIT`."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from math import inf
from pathlib import Path
from typing import Any

import click
import torch
from torch import Tensor

from permem_gen.benchmark.loading import load
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.splits import SPLITS, group_by_user
from permem_gen.core.errors import InputError, PermemError
from permem_gen.core.statistics import Estimate, mean_of
from permem_gen.llm.backend import Request
from permem_gen.llm.forms import F, json_schema
from permem_gen.scoring.lives import lives
from permem_gen.scoring.probes import askable
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.results_text import interval_text
from permem_gen.training.folder import read_training
from permem_gen.training.language import Past
from permem_gen.training.memfold.memory import folded, loaded
from permem_gen.training.memfold.model import FoldingModel
from permem_gen.training.models import trained, unseen_by
from permem_gen.training.serving import ServedPolicy

_MOST_REPLY_TOKENS = 4096


def answer_losses(folder: Path, bench: str, split: str) -> dict[str, Estimate | None]:
    """Each fact is asked for in the last session that needs it, as in `evaluate`. The intervals are over facts."""
    benchmark, training = load(bench), read_training(folder)
    if training.method != "memfold" or not training.finished:
        raise InputError(f"{folder} does not hold a finished `train memfold`. Give the --out of one.")
    related = group_by_user(benchmark)
    reader_of = cache(lambda model: _Reader(*loaded(trained(Path(model)))))
    rows = []
    for user in (user for user in benchmark if benchmark.splits[user.id] == split):
        if not (model := unseen_by(training, folder, user)):
            raise InputError(f"{folder} has learned from {user.id}. Choose another split.")
        stranger = next((other for other in benchmark if other.id not in related[user.id]), None)
        if not stranger:
            raise InputError(f"{bench} has no user who is unrelated to {user.id}. Choose a larger benchmark.")
        rows += asyncio.run(reader_of(model).losses(user, stranger))
    if not rows:
        raise InputError(f"The {split} split of {bench} has no probing questions. Choose another split.")
    figures = {
        "own": [own for own, _ in rows],
        "shuffled": [shuffled for _, shuffled in rows],
        "shuffled less own": [shuffled - own for own, shuffled in rows],
    }
    return {name: mean_of(values, (-inf, inf)) for name, values in figures.items()}


@dataclass(frozen=True)
class _Reader:
    model: FoldingModel
    writer: ServedPolicy
    _strangers: dict[str, Past] = field(default_factory=dict)

    async def losses(self, user: User, stranger: User) -> list[tuple[float, ...]]:
        due = defaultdict(list)
        rows: list[tuple[float, ...]] = []
        for life in askable(lives(user, len(user.sessions), "exact")):
            due[life.checks[-1]].append(life.fact)
        if stranger.id not in self._strangers:
            self._strangers[stranger.id] = self._read((await self._memories(stranger))[-1])
        own = await self._memories(user)
        for now, facts in due.items():
            memories = self._read(own[now]), self._strangers[stranger.id]
            rows += zip(*(self.model.answer_losses(memory, facts) for memory in memories), strict=True)
        return rows

    async def fill(self, form: type[F], prompt: str, **values: Any) -> F:
        messages: Any = self.model.prompts.render(prompt, values)
        reply = await self.writer.complete(Request(messages, 0, _MOST_REPLY_TOKENS, json_schema(form)))
        return form.model_validate_json(reply.text)

    @torch.no_grad()
    def _read(self, latents: Tensor | None) -> Past:
        return self.model.having_read(self.model.compressor.soft(latents))

    async def _memories(self, user: User) -> list[Tensor | None]:
        """After each session."""
        memories: list[Tensor | None] = [None]
        for chat in chats_of(user):
            memories.append(await folded(self.model, self, memories[-1], chat))
        return memories[1:]


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("bench")
@click.argument("split", type=click.Choice(SPLITS))
def main(folder: Path, bench: str, split: str) -> None:
    """Print a trained MemFold's loss on the answers, from each user's own memory and from a stranger's last one."""
    try:
        for figure, found in answer_losses(folder, bench, split).items():
            print(f"{figure}: {interval_text(found)}")
    except PermemError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
