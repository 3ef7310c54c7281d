"""Describes the public surface by the paths that a caller takes, so that no private name appears in it."""

import dataclasses
import inspect
import sys
import typing
from types import ModuleType

import click
from conftest import main

import permem_gen

PROTOCOLS = {"__iter__", "__len__", "__getitem__"}


def api():
    """`name.member` is an attribute, and `name()` what a call returns. Lists, dicts and unions are looked through."""
    return dict(entry for name in permem_gen.__all__ for entry in _public(name, getattr(permem_gen, name)))


def commands():
    """By the words typed, such as `generate --out`. An argument is named by its place."""
    return dict(_command("permem-gen", main))


def _public(path, value):
    if isinstance(value, ModuleType):
        yield path, {"is": "module"}
        for name in value.__all__:
            yield from _public(f"{path}.{name}", getattr(value, name))
    elif isinstance(value, type) and issubclass(value, BaseException):
        yield path, {"is": "error", "bases": _public_bases(value), "exit_status": value.exit_status}
    elif isinstance(value, type):
        yield path, {"is": "class", "bases": _public_bases(value), "parameters": _parameters(value)}
        yield from _members(path, value, ())
    elif callable(value):
        yield from _function(path, value, ())
    else:
        yield path, {"is": "attribute"}


def _public_bases(cls):
    public = {name: getattr(permem_gen, name) for name in permem_gen.__all__} | {"Exception": Exception, "tuple": tuple}
    return sorted(name for name, base in public.items() if any(base is own for own in cls.__mro__[1:]))


def _parameters(function):
    described, positional = {}, True
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        if parameter.name.startswith("_"):
            positional = False  # a caller cannot pass what follows by position
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            described["*" if parameter.kind is parameter.VAR_POSITIONAL else "**"] = {"required": False}
        else:
            own = described[parameter.name] = {"required": parameter.default is parameter.empty}
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                own["by_name"] = True
            if parameter.kind is not parameter.KEYWORD_ONLY and positional:
                own["position"] = position
    return described


def _function(path, function, within):
    kind = "async function" if inspect.iscoroutinefunction(function) else "function"
    yield path, {"is": kind, "parameters": _parameters(function)}
    yield from _records(f"{path}()", _hint(function, "return"), within)


def _records(path, hint, within):
    cls = typing.get_origin(hint) or hint
    if isinstance(cls, type) and cls.__module__.startswith("permem_gen") and cls not in within:
        yield from _members(path, cls, within)
    for argument in typing.get_args(hint):
        yield from _records(path, argument, within)


def _members(path, cls, within):
    within = (*within, cls)
    for name, hint in _fields(cls).items():
        if not name.startswith("_"):
            yield f"{path}.{name}", {"is": "attribute"}
            yield from _records(f"{path}.{name}", hint, within)
    for owner in reversed([owner for owner in cls.__mro__ if owner.__module__.startswith("permem_gen")]):
        for name, member in vars(owner).items():
            if (name.startswith("_") and name not in PROTOCOLS) or name.startswith("model_"):
                continue
            if getter := getattr(member, "fget", None) or getattr(member, "func", None):
                yield f"{path}.{name}", {"is": "attribute"}
                yield from _records(f"{path}.{name}", _hint(getter, "return"), within)
            elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
                yield from _function(f"{path}.{name}", getattr(cls, name), within)


def _fields(cls):
    if hasattr(cls, "model_fields"):
        return {name: field.annotation for name, field in cls.model_fields.items()}
    names = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else getattr(cls, "_fields", [])
    return {name: _hint(cls, name) for name in names}


def _hint(owner, name):
    """None for a type that is imported only for the type checker."""
    owners = owner.__mro__ if isinstance(owner, type) else [inspect.unwrap(owner)]
    for each in owners:
        if name in (annotations := inspect.get_annotations(each)):
            holder = type("Holder", (), {"__annotations__": {name: annotations[name]}})
            public = {public: getattr(permem_gen, public) for public in permem_gen.__all__}
            try:
                return typing.get_type_hints(holder, public | vars(sys.modules[each.__module__]), {})[name]
            except NameError:
                return None
    return None


def _command(path, command, parent=None):
    context = command.context_class(command, parent=parent, **command.context_settings)
    yield path, {"is": "command"}
    parameters = command.get_params(context)
    for place, argument in enumerate((p for p in parameters if isinstance(p, click.Argument)), 1):
        yield f"{path} <{place}>", {"is": "argument", **_accepts(argument)}
    for option in (p for p in parameters if isinstance(p, click.Option)):
        for spelling in [*option.opts, *option.secondary_opts]:
            yield f"{path} {spelling}", {"is": "switch" if option.is_flag else "option", **_accepts(option)}
    for name in command.list_commands(context) if isinstance(command, click.Group) else []:
        yield from _command(f"{path} {name}", command.get_command(context, name), context)


def _accepts(parameter):
    described = {"required": parameter.required}
    if parameter.multiple or parameter.nargs == -1:
        described["repeats"] = True
    if isinstance(parameter.type, click.Choice):
        described["choices"] = sorted(parameter.type.choices)
    return described
