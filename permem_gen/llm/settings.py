"""Which model plays which role, and the limits on calling them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue

from permem_gen.core.settings import Name, Settings

EMBEDDED_MODEL = "local/smollm2-1.7b"

Role = Literal["profiler", "planner", "user", "agent", "judge", "gate", "memory", "answerer"]

# Hosted models keep their provider's default, since some of them accept no other.
_EMBEDDED_TEMPERATURE: dict[Role, float] = {"profiler": 0.2, "planner": 0.4, "user": 0.5, "agent": 0.5}
_CREDENTIAL = re.compile(r"api_?key|access_key|secret|password|credential|header|token$", re.IGNORECASE)
_OWNED_PARAMS = {"model", "messages", "seed", "stream", "n", "response_format", "timeout", "api_base", "base_url"}
_OWNED_PARAMS |= {"max_tokens", "max_completion_tokens", "max_retries", "num_retries", "fallbacks"}
_OF_ONE_MODEL = ("base_model", "context_tokens")
# One provider's key must not travel to another's endpoint.
_OF_ONE_PROVIDER = ("api_base", "api_key_env", "requests_per_minute", "tokens_per_minute")


def _plain_params(params: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name in params:
        if _CREDENTIAL.search(name):
            raise ValueError(f"'{name}' would put a credential in the manifest. Keep it in the environment or .env")
        if name in _OWNED_PARAMS:
            raise ValueError(f"'{name}' cannot be set in params, because permem-gen sets it")
    return params


def _web_address(address: str) -> str:
    if address and not re.match(r"https?://[^/\s]+\S*$", address):
        raise ValueError("should be an address such as http://localhost:8000/v1")
    return address


class ModelSettings(Settings):
    """A model and its parameters. What a role leaves out, it takes from the top level of the config."""

    model: Name = EMBEDDED_MODEL
    api_base: Annotated[str, AfterValidator(_web_address)] = ""
    api_key_env: str = ""
    base_model: Name | None = None
    """The listed model behind a name that says nothing of it, such as an Azure deployment's."""
    context_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    reasoning_effort: Name | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    tokens_per_minute: Annotated[float, Field(gt=0)] | None = None
    json_mode: Literal["schema", "prompt"] = "schema"
    params: Annotated[dict[str, JsonValue], AfterValidator(_plain_params)] = {}

    @property
    def embedded(self) -> bool:
        return self.model.startswith("local/")

    @property
    def sampling(self) -> dict[str, Any]:
        """The parameters that shape a reply."""
        named = {"temperature": self.temperature, "reasoning_effort": self.reasoning_effort}
        return self.params | {name: value for name, value in named.items() if value is not None}


class Roles(Settings):
    profiler: ModelSettings = ModelSettings()
    planner: ModelSettings = ModelSettings()
    user: ModelSettings = ModelSettings()
    agent: ModelSettings = ModelSettings()
    gate: ModelSettings = ModelSettings()
    memory: ModelSettings = ModelSettings()
    answerer: ModelSettings = ModelSettings()
    judges: Annotated[list[ModelSettings], Field(min_length=1, max_length=9)] = [ModelSettings(), ModelSettings()]


class Price(Settings):
    """US dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cached_input: Annotated[float, Field(ge=0)] | None = None
    cache_write: Annotated[float, Field(ge=0)] | None = None


class CallSettings(ModelSettings):
    """The settings of any job that calls models."""

    roles: Roles = Roles()
    seed: int = 0
    prices: dict[str, Price] = {}
    concurrency: Annotated[int, Field(ge=1, le=4096)] = 16
    max_cost: Annotated[float, Field(ge=0)] | None = None
    retries: Annotated[int, Field(ge=0, le=100)] = 8
    timeout: Annotated[float, Field(gt=0)] = 600
    batch: bool = False
    batch_files: Name | None = None
    engine: Literal["local", "ray"] = "local"

    @property
    def in_waves(self) -> bool:
        return self.batch or self.batch_files is not None

    def names_a_model(self, *roles: Role) -> bool:
        """Whether the user chose one for any of these roles, and did not just leave the default."""
        return any("model" in own.model_fields_set for own in [self, *(m for r in roles for m in self._own(r))])

    def models_for(self, role: Role) -> list[ModelSettings]:
        """The models that play a role: the panel for `judge`, and one model for any other."""
        return [self._filled_in(settings, role) for settings in self._own(role)]

    def _own(self, role: Role) -> list[ModelSettings]:
        return self.roles.judges if role == "judge" else [getattr(self.roles, role)]

    def _filled_in(self, own: ModelSettings, role: Role) -> ModelSettings:
        given = own.model_dump(exclude_unset=True)
        shared = self.model_dump(include=set(ModelSettings.model_fields), exclude_unset=True)
        model = given.get("model", self.model)
        if model != self.model:
            shared = {key: value for key, value in shared.items() if key not in _OF_ONE_MODEL}
        if model.split("/")[0] != self.model.split("/")[0]:
            shared = {key: value for key, value in shared.items() if key not in _OF_ONE_PROVIDER}
        settings = ModelSettings(**(shared | given | {"params": self.params | own.params}))
        if settings.embedded and settings.temperature is None:
            return settings.model_copy(update={"temperature": _EMBEDDED_TEMPERATURE.get(role, 0.0)})
        return settings
