"""What a retention judge does, and the simplest one."""

import importlib
from collections.abc import Sequence
from typing import ClassVar

from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import InputError, suggestion
from permem_gen.llm.client import Client
from permem_gen.llm.settings import Role

_JUDGES = {"verbatim": "base:Verbatim", "llm": "llm:LlmJudge", "local": "local:LocalJudge"}


class Judge:
    """One instance serves one user."""

    nearest: ClassVar[int | None] = 10
    """It is shown only this many of the entries held, those nearest to the fact. None shows it all."""
    roles: ClassVar[tuple[Role, ...]] = ()
    english_only: ClassVar[bool] = False

    def __init__(self, client: Client, embedder: Embedder) -> None:
        self.client = client
        self.embedder = embedder

    def known(self, fact: str, entry: str) -> bool | None:
        """A verdict that an earlier job has paid for."""
        return None

    async def each(self, fact: str, entries: Sequence[str]) -> list[bool]:
        """Whether each entry, on its own, keeps the fact."""
        raise NotImplementedError


class Verbatim(Judge):
    nearest = None

    async def each(self, fact: str, entries: Sequence[str]) -> list[bool]:
        return [fact in entry for entry in entries]


def find_judge(name: str) -> type[Judge]:
    if name not in _JUDGES:
        raise InputError(f"There is no judge '{name}'. {suggestion(name, _JUDGES)}")
    module, _, cls = _JUDGES[name].partition(":")
    judge: type[Judge] = getattr(importlib.import_module(f"permem_gen.scoring.judges.{module}"), cls)
    return judge
