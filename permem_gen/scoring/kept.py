"""Keeps one user's finished work in the journal, under all that it depends on."""

import hashlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic_core import to_json

from permem_gen.benchmark.fingerprint import fingerprint
from permem_gen.benchmark.schema import User
from permem_gen.llm.client import Client
from permem_gen.llm.journal import Place
from permem_gen.llm.model import model_name
from permem_gen.llm.settings import Role
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.settings import ScoreSettings
from permem_gen.scoring.traces import Work

W = TypeVar("W", bound=Work)

_SHAPE_EVERY_RESULT = {"variant", "sessions", "protocol", "granularity", "embedder"}


@dataclass(frozen=True)
class KeptSlot(Generic[W]):
    """One piece of work. If it called no model, it stays good whichever model a later job names."""

    kind: type[W]
    client: Client
    keys: list[str]
    """The last covers the models and prompts. There is none for work that cannot be recognised."""
    fresh: bool

    def recall(self) -> W | None:
        texts = (self.client.gateway.recall(key, self._place) for key in ([] if self.fresh else self.keys))
        return self.kind.model_validate_json(text) if (text := next(filter(None, texts), None)) else None

    def keep(self, work: W) -> W:
        if self.keys:
            key = self.keys[-1 if work.called_a_model else 0]
            self.client.gateway.note(key, self._place, "permem-gen", work.model_dump_json())
        return work

    async def once(self, make: Callable[[], Awaitable[W]]) -> W:
        return self.recall() or self.keep(await make())

    @property
    def _place(self) -> Place:
        return Place(self.client.user, "kept", self.kind.__name__)


class KeptWork:
    def __init__(self, user: User, settings: ScoreSettings, client: Client) -> None:
        self._settings, self._client = settings, client
        self._common = [fingerprint([user]), settings.model_dump(include=_SHAPE_EVERY_RESULT)]

    def slot(
        self, kind: type[W], plugins: Sequence[Plugin], role: Role, *given: object, needs: Iterable[Role] = ()
    ) -> KeptSlot[W]:
        """`role` is the one whose model the plugins may call, and `needs` are those that the work surely calls."""
        needed = {*needs, *(own for plugin in plugins for own in plugin.declares("model_roles", ()))}
        code = [[plugin.source, plugin.argument, dict(plugin.parameters)] for plugin in plugins]
        key = _digest(kind.__name__, self._common, code, given)
        models = {own: self._settings.models_for(own)[0] for own in sorted({role, *needed})}
        asked = {own: [model_name(model), model.sampling] for own, model in models.items()}
        keys = [] if needed else [key]
        keys.append(_digest(key, asked, self._client.prompts.hashes, self._settings.seed))
        known = all(plugin.source for plugin in plugins)
        return KeptSlot(kind, self._client, keys if known else [], self._settings.fresh)


def _digest(*parts: object) -> str:
    return hashlib.sha256(to_json(parts)).hexdigest()
