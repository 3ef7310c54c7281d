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
    """A LiteLLM name such as `openai/gpt-5.4-mini`, or `local/...` for the embedded model."""
    api_base: Annotated[str, AfterValidator(_web_address)] = ""
    """The address of your own endpoint. `openai/` and `hosted_vllm/` models are then called without LiteLLM."""
    api_key_env: str = ""
    """The environment variable that holds the key, if it is not the provider's usual one."""
    base_model: Name | None = None
    """The listed model behind a name such as an Azure deployment's. It gives the price and the limits."""
    context_tokens: Annotated[int, Field(ge=1)] | None = None
    """The context size of your own server. Otherwise LiteLLM's table gives it."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """If it is not set, a hosted model keeps its provider's default, and the embedded one has one for each role."""
    reasoning_effort: Name | None = None
    """For reasoning models, such as `high`."""
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    """The limit on each reply. If it is not set, it is 4,096, or 16,384 for a reasoning model and 1,024 for the
    embedded one."""
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    """A rate limit to keep to."""
    tokens_per_minute: Annotated[float, Field(gt=0)] | None = None
    """A rate limit to keep to. A call counts its `max_tokens` until it is answered."""
    json_mode: Literal["schema", "prompt"] = "schema"
    """`schema` has the endpoint enforce each form's JSON schema, and `prompt` puts the schema in the prompt."""
    params: Annotated[dict[str, JsonValue], AfterValidator(_plain_params)] = {}
    """Any other parameters to send, such as `{ top_p = 0.9 }`."""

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
    """Says which domains a person would use, how often and why."""
    planner: ModelSettings = ModelSettings()
    """Writes the outlines, projects, events and life events."""
    user: ModelSettings = ModelSettings()
    """Plays the user in each dialogue."""
    agent: ModelSettings = ModelSettings()
    """Plays the assistant in each dialogue."""
    gate: ModelSettings = ModelSettings()
    """Answers for the gates that call a model."""
    memory: ModelSettings = ModelSettings()
    """Answers for the memory systems that call a model."""
    answerer: ModelSettings = ModelSettings()
    """Answers the probing questions under `--probe`."""
    judges: Annotated[list[ModelSettings], Field(min_length=1, max_length=9)] = [ModelSettings(), ModelSettings()]
    """One to nine models, each in a `[[roles.judges]]` table. Generating needs two. Where one judge is enough, the
    first is asked."""


class Price(Settings):
    """US dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    """The price of the prompt."""
    output: Annotated[float, Field(ge=0)]
    """The price of the reply, reasoning included."""
    cached_input: Annotated[float, Field(ge=0)] | None = None
    """The price of a prompt that is read from the provider's cache."""
    cache_write: Annotated[float, Field(ge=0)] | None = None
    """The price of a prompt that is written to that cache."""


class CallSettings(ModelSettings):
    """The settings of any job that calls models."""

    roles: Roles = Roles()
    seed: int = 0
    """Decides every random draw that the job makes."""
    prices: dict[str, Price] = {}
    """A `[prices."MODEL"]` table for each model that LiteLLM does not list, or that costs you something else."""
    concurrency: Annotated[int, Field(ge=1, le=4096)] = 16
    """The most calls in flight, over all models."""
    max_cost: Annotated[float, Field(ge=0)] | None = None
    """The cap on the job's total cost, in US dollars."""
    retries: Annotated[int, Field(ge=0, le=100)] = 8
    """How often a call is tried again after a server error or a broken connection."""
    timeout: Annotated[float, Field(gt=0)] = 600
    """The seconds that one call may take."""
    batch: bool = False
    """Whether to use the provider's batch API."""
    batch_files: Name | None = None
    """A folder in which to exchange batches as files."""
    engine: Literal["local", "ray"] = "local"
    """`ray` spreads users over a cluster."""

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
