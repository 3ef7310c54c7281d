"""Finds a gate, memory system, eviction policy or judge by name, and calls it whether it is plain or async."""

import asyncio
import importlib
import importlib.util
import inspect
import sys
import traceback
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np

from permem_gen.benchmark.schema import User
from permem_gen.core.decoding import typed_path
from permem_gen.core.embeddings import Embedder
from permem_gen.core.errors import CallFailed, InputError, PermemError, suggestion
from permem_gen.llm.client import Client
from permem_gen.llm.waiting import CountedThreads
from permem_gen.scoring.protocol import Eviction, Gate, HindsightGate, Judge, MemorySystem, Tools
from permem_gen.scoring.registry import BUILT_IN, Kind

_PROTOCOLS: dict[Kind, tuple[type, ...]] = {
    "gates": (Gate, HindsightGate),
    "memories": (MemorySystem,),
    "evictions": (Eviction,),
    "judges": (Judge,),
}


@dataclass(frozen=True)
class Plugin:
    """A class, and the name it was asked for by. What else it may declare is in docs/plugins.md."""

    name: str
    cls: type
    argument: str = ""
    declared: Mapping[str, object] = field(default_factory=dict)
    """In the place of the class's own attributes."""
    model_for: Callable[[User], str | None] | None = None
    """For one that was trained: the argument that names a model which has not learned from this user, if any."""

    @property
    def hindsight(self) -> bool:
        return issubclass(self.cls, HindsightGate)

    @property
    def built_in(self) -> bool:
        return self.cls.__module__.startswith("permem_gen.")

    def declares(self, attribute: str, default: Any = False) -> Any:
        return self.declared.get(attribute, getattr(self.cls, attribute, default))

    def has_learned_from(self, user: User) -> bool:
        return self.model_for is not None and self.model_for(user) is None

    def for_user(self, user: User) -> "Plugin":
        return replace(self, argument=str(self.model_for(user))) if self.model_for else self


def find(kind: Kind, wanted: str | type, also: Iterable[str] = ()) -> Plugin:
    """A built-in name (with `:argument` where it takes one), an entry point, `file.py:Class` or `module:Class`.

    `also` are the names that the caller finds itself, to be offered for a mistyped one.
    """
    plugin = Plugin(wanted.__name__, wanted) if isinstance(wanted, type) else _named(kind, wanted, also)
    if not (isinstance(plugin.cls, type) and issubclass(plugin.cls, _PROTOCOLS[kind])):
        needed = " or ".join(", ".join(name for name in vars(own) if name[0] != "_") for own in _PROTOCOLS[kind])
        raise InputError(f"{plugin.name} must be a class with the method(s): {needed}. See docs/plugins.md.")
    return plugin


def _named(kind: Kind, name: str, also: Iterable[str]) -> Plugin:
    head, _, argument = name.partition(":")
    if head in BUILT_IN[kind]:
        plugin = Plugin(name, _imported(f"permem_gen.scoring.{BUILT_IN[kind][head]}"), argument)
        if argument and not plugin.declares("takes_argument"):
            raise InputError(f"'{head}' takes nothing after a colon.")
        return plugin
    installed = {point.name: point.value for point in entry_points(group=f"permem_gen.{kind}")}
    if (
        head in installed
        and name not in installed
        and (cls := _imported(installed[head]))
        and hasattr(cls, "takes_argument")
    ):
        return Plugin(name, cls, argument)
    if name not in installed and not argument:
        known = suggestion(name, {*BUILT_IN[kind], *also, *installed})
        raise InputError(f"'{name}' is not among the {kind}. {known} Your own is given as file.py:Class.")
    return Plugin(name, _imported(installed.get(name, name)))


def _imported(target: str) -> Any:
    place, _, attribute = target.rpartition(":")
    try:
        module = _file_module(typed_path(place).resolve()) if place.endswith(".py") else importlib.import_module(place)
    except PermemError:
        raise
    except Exception as error:
        raise InputError(f"Cannot import {place}: {_described(error)}") from None
    if not hasattr(module, attribute):
        classes = [name for name, value in vars(module).items() if isinstance(value, type)]
        raise InputError(f"{place} has no class '{attribute}'. {suggestion(attribute, classes)}")
    return getattr(module, attribute)


@cache
def _file_module(path: Path) -> Any:
    spec = importlib.util.spec_from_file_location(f"permem_gen_plugin_{abs(hash(path))}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # so that it can import its neighbours, as a script can
    spec.loader.exec_module(module)
    return module


class Running:
    """One instance. Its plain methods share a thread of their own, so that they may block, or hold a SQLite file."""

    def __init__(self, plugin: Plugin, hide_secrets: Callable[[str], str]) -> None:
        self.name = plugin.name
        self.instance: Any = None
        self._hide_secrets = hide_secrets
        self._thread = CountedThreads(1)

    def has(self, method: str) -> bool:
        return hasattr(self.instance, method)

    async def call(self, method: str, *arguments: Any) -> Any:
        return await self.run(getattr(self.instance, method), *arguments)

    async def run(self, function: Callable[..., Any], *arguments: Any, on_loop: bool = False) -> Any:
        try:
            if on_loop or inspect.iscoroutinefunction(function):
                result = _drained(function, *arguments)
                return await result if inspect.isawaitable(result) else result
            return await asyncio.get_running_loop().run_in_executor(
                self._thread, partial(_drained, function, *arguments)
            )
        except PermemError:
            raise
        except Exception as error:
            raise CallFailed("plugin_error", self._hide_secrets(f"{self.name} raised {_described(error)}")) from None

    def stop(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


@asynccontextmanager
async def started(plugin: Plugin, client: Client, embedder: Embedder) -> AsyncIterator[Running]:
    running, cls = Running(plugin, client.gateway.role_models.redactor.error), plugin.cls
    tools = Tools(f"permem-{uuid.uuid4().hex}", client, embedder, plugin.argument)
    parameters = inspect.signature(cls).parameters.values()
    wants_tools = any(
        p.name == "tools" or (p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD) for p in parameters
    )
    is_async = any(
        inspect.iscoroutinefunction(getattr(cls, name, None)) for name in ("write", "decide", "decide_all", "keeps")
    )
    try:
        running.instance = await running.run(partial(cls, tools) if wants_tools else cls, on_loop=is_async)
        yield running
    finally:
        try:
            if running.has("close"):
                await running.call("close")
        finally:
            running.stop()


def verdicts_from(name: str, given: Any, count: int, each: str) -> list[bool]:
    whole = isinstance(given, list | tuple | np.ndarray) and len(given) == count
    if not whole or not all(isinstance(verdict, bool | np.bool_) for verdict in given):
        raise CallFailed("plugin_error", f"{name} must return True or False for each {each}.")
    return [bool(verdict) for verdict in given]


def _drained(function: Callable[..., Any], *arguments: Any) -> Any:
    result = function(*arguments)
    return list(result) if isinstance(result, Iterator) else result


def _described(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    theirs = [frame for frame in frames if frame.filename != __file__ and "importlib" not in frame.filename]
    own = [frame for frame in theirs if not frame.filename.startswith((sys.prefix, sys.base_prefix))] or theirs
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"
