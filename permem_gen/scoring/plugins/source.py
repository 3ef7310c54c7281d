"""A digest of all the code that a class depends on, by which its finished work is recognised."""

import ast
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.scoring.plugins.finding import Plugin

_PACKAGE = Path(__file__).parents[2]


def source_digest(plugin: Plugin) -> str | None:
    """None for a class that is made inside a function or a notebook, since its source does not say what it does."""
    cls, module = plugin.cls, sys.modules.get(plugin.cls.__module__)
    parts: list[object] = [_own_code(), cls.__qualname__, sorted(plugin.declared.items()), _stamps(plugin.argument)]
    parts.append(plugin.version)
    if not plugin.built_in:
        path = Path(getattr(module, "__file__", None) or "")
        if getattr(module, cls.__qualname__, None) is not cls or path.suffix != ".py" or not path.is_file():
            return None
        tree = _without_other_classes(ast.parse(path.read_bytes()), cls.__name__)
        parts += [*_code(tree, cls.__module__, path, {path}), *map(_constants, [module, *cls.__mro__[:-1]])]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _own_code() -> str:
    """The harness's, and that of the built-in systems with their weights."""
    paths = [path for folder in ("scoring", "training") for path in sorted((_PACKAGE / folder).rglob("*"))]
    return hashlib.sha256(b"".join(p.read_bytes() for p in paths if p.suffix in (".py", ".json"))).hexdigest()


def _without_other_classes(tree: ast.Module, name: str) -> ast.Module:
    """So that a second system can be added to a file without making the first one new."""
    others = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef) and node.name != name}
    unread = [node for node in tree.body if node not in others.values()]
    while unread:
        names = {node.id for node in ast.walk(unread.pop()) if isinstance(node, ast.Name)}
        unread += [others.pop(used) for used in names & others.keys()]
    return ast.Module([node for node in tree.body if node not in others.values()], [])


def _code(tree: ast.Module, module: str, path: Path, seen: set[Path]) -> Iterator[object]:
    """A module without its comments, the environment variables that it names, and all that it imports."""
    yield (code := ast.dump(tree))
    if "environ" in code or "getenv" in code:
        yield [(name, value) for name, value in sorted(os.environ.items()) if repr(name) in code]
    package = module.split(".") if path.name == "__init__.py" else module.split(".")[:-1]
    for name in sorted(_imports(tree, tuple(package))):
        top = name.partition(".")[0]
        if top == "permem_gen" or not (root := _root_of(top, None if package else path)):
            yield from map(version, _distributions().get(top, []))
            continue
        place = root.joinpath(*name.split("."))
        for file in (place.with_suffix(".py"), place / "__init__.py"):
            if file.is_file() and file not in seen:
                seen.add(file)
                with suppress(SyntaxError):  # importing it will say so
                    yield from _code(ast.parse(file.read_bytes()), name, file, seen)


def _root_of(top: str, importer: Path | None) -> Path | None:
    """The folder that a module or package is imported from. None for an installed one, which its version stands for."""
    spec = sys.modules[top].__spec__ if top in sys.modules else importlib.util.find_spec(top)
    if not spec or not (found := next(iter(spec.submodule_search_locations or []), spec.origin)):
        return None
    root = Path(found).resolve().parent
    if root.name in ("site-packages", "dist-packages"):
        return None
    if importer and root != importer.resolve().parent and importer.with_name(Path(found).name).exists():
        raise InputError(
            f"{importer} would get '{top}' from {root}, and not the one beside it. Rename one of them, or score the "
            "plugins in separate commands and `permem-gen compare` the folders."
        )
    return root


def _imports(tree: ast.Module, package: tuple[str, ...]) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else ()
            module = ".".join(filter(None, [*above, node.module]))
            names |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
    return {name for name in names if name[:1].isidentifier() and name.split(".")[0] not in sys.stdlib_module_names}


@cache
def _distributions() -> dict[str, list[str]]:
    return {name: sorted(set(owners)) for name, owners in packages_distributions().items()}


def _constants(owner: object) -> list[tuple[str, object]]:
    """As they are now, since they may have come from the environment."""
    plain = (str, int, float, type(None))
    return sorted((name, v) for name, v in vars(owner).items() if isinstance(v, plain) and not name.startswith("__"))


def _stamps(argument: str) -> list[tuple[str, int, int]]:
    """Of the files that `name:PATH` stands for, such as weights."""
    if not argument or not os.path.exists(path := typed_path(argument)):  # noqa: PTH110, as it may be no path at all
        return []
    files = [file for file in [path, *sorted(path.rglob("*"))] if file.is_file()]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
