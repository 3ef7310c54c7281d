"""A stand-in for every model, with which a dry run counts a job's calls and tokens. Its text is never stored."""

import json
import random
import re
from itertools import accumulate
from typing import Any

from permem_gen.llm.backend import Reply, Request, Tokens
from permem_gen.llm.catalogue import look_up
from permem_gen.llm.settings import ModelSettings, Role

Schema = dict[str, Any]

# In tokens. The paper's sessions have about 800 to an exchange.
_TURN = {"agent": 550, "user": 70}
_SENTENCE = 18
_LENGTH_ASKED_FOR = re.compile(r"in about (\d+) words")
_BYTES_PER_TOKEN = 4
_CHANCE_OF_YES = 0.6
_CHANCE_THAT_AN_ENTRY_KEEPS_A_FACT = 0.03


class StandInModel:
    def __init__(self, role: Role, settings: ModelSettings) -> None:
        self._least_cached = look_up(settings).least_cached
        self._cache: set[int] = set()
        self._turn = _TURN.get(role, _SENTENCE)

    async def complete(self, request: Request) -> Reply:
        prompt = "".join(message["content"] for message in request.messages)
        rng = random.Random(f"{request.seed} {prompt[-200:]}")
        if request.schema:
            text = json.dumps(_Typical().fill(request.schema, rng))
        elif request.chance_of:
            text = "Yes" if rng.random() < _CHANCE_OF_YES else "No"
        elif words := _LENGTH_ASKED_FOR.search(request.messages[0]["content"]):
            text = _filler(int(words[1]) * 4 // 3, rng)
        else:
            text = _filler(_SENTENCE * request.max_sentences if request.max_sentences else self._turn, rng)
        sent = len(prompt.encode()) + len(json.dumps(request.schema))
        return Reply(
            text, "stop", Tokens(sent // _BYTES_PER_TOKEN, len(text) // _BYTES_PER_TOKEN, self._cached(request))
        )

    def _cached(self, request: Request) -> int:
        """The tokens at the prompt's start that a provider's cache would hold."""
        prompt, last = request.text, request.messages[-1]["content"]
        ends = [end - 1 for end in accumulate(len(message["content"]) + 1 for message in request.messages[:-1])]
        ends += [len(prompt) - len(last) + offset for offset in request.cache_breaks]
        starts = {hash(prompt[:end]): end // _BYTES_PER_TOKEN for end in ends}
        held = [tokens for start, tokens in starts.items() if start in self._cache and tokens >= self._least_cached]
        self._cache.update(starts)
        return max(held, default=0)

    async def close(self) -> None:
        pass


class SchemaFiller:
    """Makes up a value that fits a form's schema. There is a method for each JSON type, to override."""

    def fill(self, schema: Schema, rng: random.Random, name: str = "") -> Any:
        return rng.choice(schema["enum"]) if "enum" in schema else getattr(self, schema["type"])(schema, rng, name)

    def object(self, schema: Schema, rng: random.Random, name: str) -> Any:
        return {key: self.fill(part, rng, key) for key, part in schema["properties"].items()}

    def array(self, schema: Schema, rng: random.Random, name: str) -> Any:
        count = min(max(schema.get("minItems", 0), 3), schema.get("maxItems", 3))
        return [self.fill(schema["items"], rng, name) for _ in range(count)]

    def boolean(self, schema: Schema, rng: random.Random, name: str) -> Any:
        return name == "verdict" or rng.random() < _CHANCE_OF_YES

    def integer(self, schema: Schema, rng: random.Random, name: str) -> Any:
        least: int = schema.get("minimum", 1)
        return rng.randint(least, schema.get("maximum", least))

    def string(self, schema: Schema, rng: random.Random, name: str) -> Any:
        return _filler(_SENTENCE, rng)


class _Typical(SchemaFiller):
    def object(self, schema: Schema, rng: random.Random, name: str) -> Any:
        if name.startswith("entry_") and list(schema["properties"]) == ["verdict"]:
            return {"verdict": rng.random() < _CHANCE_THAT_AN_ENTRY_KEEPS_A_FACT}
        return super().object(schema, rng, name)


def _filler(tokens: int, rng: random.Random) -> str:
    return rng.randbytes(tokens * _BYTES_PER_TOKEN * 3 // 7).hex(" ", 3)
