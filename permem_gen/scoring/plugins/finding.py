"""Finds a gate, memory system, eviction policy or judge by name."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

from permem_gen.benchmark.schema import User
from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError, PermemError, suggestion
from permem_gen.scoring.plugins.naming import Choice
from permem_gen.scoring.protocol import Eviction, Gate, HindsightGate, Judge, MemorySystem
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
    parameters: Mapping[str, Any] = field(default_factory=dict)
    source: str | None = None
    """A digest of its code. Without one, its finished work cannot be recognised, and is not kept."""

    @property
    def hindsight(self) -> bool:
        """A built-in gate may take all chats at once only to make its calls together, and then says so."""
        return self.decides_all and not (self.built_in and self.declares("looks_only_back"))

    @property
    def decides_all(self) -> bool:
        return issubclass(self.cls, HindsightGate)

    @property
    def built_in(self) -> bool:
        return self.cls.__module__.startswith("permem_gen.")

    @property
    def version(self) -> str | None:
        library, own = self.declares("wraps_library"), self.declares("version", None)
        return f"{library} {version(library)}" if library else own and str(own)

    @property
    def foreign(self) -> bool:
        """Whether it runs code from outside this package, which may block."""
        return not self.built_in or bool(self.declares("wraps_library"))

    @property
    def wants_tools(self) -> bool:
        return any(
            p.name == "tools" or (p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD)
            for p in inspect.signature(self.cls).parameters.values()
            if p.name not in self.parameters
        )

    def as_chosen(self, choice: Choice) -> "Plugin":
        chosen = replace(self, name=choice.shown, parameters=choice.parameters)
        try:
            if choice.parameters:
                inspect.signature(self.cls).bind(*([None] if chosen.wants_tools else []), **choice.parameters)
        except TypeError as error:
            known = ", ".join(name for name in inspect.signature(self.cls).parameters if name != "tools") or "none"
            raise InputError(f"{choice.shown} does not fit its class: {error}. Its parameters: {known}.") from None
        return chosen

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
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {place}: {described(error)}") from None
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


def described(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")]
    theirs = [
        frame
        for frame in frames
        if Path(frame.filename).parent != Path(__file__).parent and "importlib" not in frame.filename
    ]
    own = [frame for frame in theirs if not frame.filename.startswith((sys.prefix, sys.base_prefix))] or theirs
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"
