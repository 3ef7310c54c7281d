"""Turns settings into models that the gateway can call."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from permem_gen.core.errors import InputError
from permem_gen.llm import local
from permem_gen.llm.backend import Backend
from permem_gen.llm.catalogue import look_up
from permem_gen.llm.cut_prompts import CutPrompts
from permem_gen.llm.limiter import Route
from permem_gen.llm.prices import FREE, Tariff
from permem_gen.llm.secrets import Redactor, load_dotenv
from permem_gen.llm.settings import CallSettings, ModelSettings, Role

_MAX_TOKENS = 4096
_MAX_TOKENS_WITH_REASONING = 16384
_EMBEDDED_MAX_TOKENS = 1024
_OPENAI_STYLE = ("openai/", "hosted_vllm/")
_BATCH_DISCOUNT = 0.5


@dataclass(eq=False)
class Model:
    name: str
    settings: ModelSettings
    backend: Backend
    price: Tariff | None
    max_tokens: int
    context: int | None
    has_answered: bool = False
    failures_in_a_row: int = 0
    overrun: int = 0
    """The most by which a reply has passed its token limit, as where reasoning does not count towards that."""

    @cached_property
    def cut_prompts(self) -> CutPrompts:
        return CutPrompts(self.settings.context_tokens)

    @cached_property
    def route(self) -> Route:
        own = self.settings
        return Route(
            self.name,
            hashlib.sha256(own.api_base.encode()).hexdigest()[:12],
            own.requests_per_minute,
            own.tokens_per_minute,
        )


def model_name(settings: ModelSettings) -> str:
    """What journals and manifests call a model. It holds no path or address."""
    return local.identity(settings.model) if settings.embedded else settings.model


class RoleModels:
    """The models of one job, by role. Opening one checks its name, key and price, and sends nothing."""

    def __init__(
        self,
        settings: CallSettings,
        roles: Iterable[Role],
        stand_in: Callable[[Role, ModelSettings], Backend] | None = None,
    ) -> None:
        """`roles` are opened now, and any other at its first use. A `stand_in` replaces every real backend."""
        load_dotenv()
        self._settings, self._stand_in = settings, stand_in
        self._backends: dict[str, Backend] = {}
        self.redactor = Redactor(own.api_key_env for role in get_args(Role) for own in settings.models_for(role))
        self.opened: dict[Role, list[Model]] = {}
        for role in roles:
            self[role]

    def __getitem__(self, role: Role) -> list[Model]:
        if role not in self.opened:
            self.opened[role] = [self._open(own, role) for own in self._settings.models_for(role)]
        return self.opened[role]

    async def close(self) -> None:
        for backend in self._backends.values():
            await backend.close()

    def _open(self, own: ModelSettings, role: Role) -> Model:
        name = model_name(own)
        if self._settings.in_waves and not own.model.startswith(_OPENAI_STYLE):
            raise InputError(
                f"{name} has no OpenAI-style batch API. Name it as openai/NAME or hosted_vllm/NAME, or do not batch."
            )
        if own.embedded:
            max_tokens = own.max_tokens or _EMBEDDED_MAX_TOKENS
            return Model(name, own, self._backend(own, role), FREE, max_tokens, local.CONTEXT_TOKENS)
        listing = look_up(own)
        price = Tariff({0: self._settings.prices[name]}) if name in self._settings.prices else listing.price
        if price is None and self._settings.max_cost is not None:
            raise InputError(
                f"--max-cost cannot be kept, because the price of {name} is unknown. Give it in the config, in "
                f'dollars for a million tokens: [prices."{name}"] with input = ... and output = ... If it is a listed '
                "model under another name, give that as base_model."
            )
        if price and self._settings.batch:
            price = price.times(_BATCH_DISCOUNT)
        usual = _MAX_TOKENS_WITH_REASONING if own.reasoning_effort or listing.reasons else _MAX_TOKENS
        max_tokens = own.max_tokens or min(usual, listing.max_output_tokens or usual)
        return Model(
            name, own, self._backend(own, role), price, max_tokens, own.context_tokens or listing.max_input_tokens
        )

    def _backend(self, own: ModelSettings, role: Role) -> Backend:
        if self._stand_in:
            return self._stand_in(role, own)
        shared_by = own.model if own.embedded else own.model_dump_json()
        if shared_by not in self._backends:
            self._backends[shared_by] = self._connect(own)
        return self._backends[shared_by]

    def _connect(self, own: ModelSettings) -> Backend:
        if own.embedded:
            return local.LocalBackend(own.model)
        if own.model.startswith(_OPENAI_STYLE) and (own.api_base or self._settings.in_waves):
            from permem_gen.llm.direct import DirectBackend

            return DirectBackend(own, self._settings.timeout, self.redactor)
        from permem_gen.llm.hosted import HostedBackend

        return HostedBackend(own, self._settings.timeout, self.redactor)
