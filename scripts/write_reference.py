"""Writes the manual's pages of commands, settings and API from the code: python scripts/write_reference.py [FOLDER]"""

import functools
import json
import re
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
import griffe
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import permem_gen
from permem_gen.benchmark.selection import Selection
from permem_gen.cli.main import main
from permem_gen.generation.settings import GenerateSettings
from permem_gen.llm.settings import CallSettings, ModelSettings, Price, Roles
from permem_gen.scoring.settings import ScoreSettings
from permem_gen.training.settings import TrainSettings

ROOT = Path(__file__).parent.parent
LONGEST_SIGNATURE = 88
NOTICE = "<!-- Written from the code by scripts/write_reference.py. Change the code, and run that again. -->"

COMMANDS = """\
# Commands

`permem-gen COMMAND --help` prints the same as this page. Progress goes to standard error and results to standard
output. `BENCH` is any [benchmark that can be opened](../scoring.md#what-can-be-scored), such as `reference` or the
`--out` of `generate`.

| Exit status | Meaning |
|---|---|
| 0 | The command is done. |
| 1 | It failed. Nothing that was paid for is lost. |
| 2 | A flag, a setting or a file cannot be used. |
| 3 | It stopped part-way. Run the same command again to finish. |"""

SETTINGS = """\
# Settings

These are the keys of a `--config` file, and the keyword arguments of `generate`, `gate`, `evaluate` and `train` in
Python. [Configuration](../configuration.md) explains how to write such a file. A dot stands for a table, so
`plan.repairs` is `repairs` under `[plan]`."""

API = """\
# Python API

Everything here is imported from `permem_gen`, and keeps working from release to release. All else in the package is
private. The functions work in a notebook too, and their `**settings` are the [config file's keys](settings.md). A
`PathLike` is a string or a path, and a `Source` is one of those or a `Benchmark`."""

# Each section's title, what to say first, and its settings, less those that another section has.
SETTING_SECTIONS = [
    ("Models", "These go at the top of the file for every role, or in one role's table.", ModelSettings, []),
    ("Roles", "Each is a table such as `[roles.planner]`, which takes the keys under [Models](#models).", Roles, []),
    ("Calls", "Every command that can call a model takes these.", CallSettings, [ModelSettings]),
    ("Prices", 'These go under `[prices."MODEL"]`, in US dollars for a million tokens.', Price, []),
    (
        "Generating",
        "The defaults are those of the `standard` [preset](../generating.md#presets). `[low, high]` is a range to draw "
        "from, and a single number in its place fixes the value.",
        GenerateSettings,
        [CallSettings],
    ),
    ("Choosing users", "`gate`, `evaluate` and `train` take these.", Selection, []),
    ("Scoring", "[Scoring](../scoring.md) explains these.", ScoreSettings, [CallSettings, Selection]),
    ("Training", "[Training](../learning.md) explains these.", TrainSettings, [CallSettings, Selection]),
]
COMMAND_OF = {ScoreSettings: "evaluate", TrainSettings: "train"}


@functools.cache
def package():
    return griffe.load("permem_gen", search_paths=[ROOT], docstring_parser="google", allow_inspection=False)


def table(heading, rows):
    """A column with nothing in it is left out."""
    rows = [[" ".join(cell.split()).replace("|", "&#124;") for cell in row] for row in rows]
    filled = [index for index in range(len(heading)) if any(row[index] for row in rows)]
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(line[index] for index in filled)} |" for line in lines) if rows else ""


def codes(values):
    return ", ".join(f"`{value}`" for value in values)


def commands_page():
    yield COMMANDS
    summaries = [[f"[`{name}`](#{name})", own.get_short_help_str(200)] for name, own in main.commands.items()]
    yield table(["Command", "What it does"], summaries)
    for name, command in main.commands.items():
        context = click.Context(command)
        yield f"## {name}"
        yield f"```text\npermem-gen {name} {' '.join(command.collect_usage_pieces(context))}\n```"
        yield from (with_code_marked(" ".join(part.split())) for part in command.help.split("\n\n"))
        options = [option for option in command.params if isinstance(option, click.Option) and not option.hidden]
        yield table(["Option", "Meaning"], [option_row(option, context) for option in options])


def option_row(option, context):
    usage, meaning = option.get_help_record(context)
    meaning = with_code_marked(meaning)
    if isinstance(option.type, click.Choice):
        usage, meaning = f"{option.opts[0]} CHOICE", f"One of {codes(option.type.choices)}. {meaning}"
    return [" or ".join(f"`{form}`" for form in usage.split("|")), meaning]


def with_code_marked(help_text):
    """Markdown would take the brackets of a default for a link, and a typesetter would join a flag's hyphens."""
    text = re.sub(r"\[(default: .*?|required)\]", r"(\1)", help_text)
    return re.sub(r"`[^`]*`|(?<![\w-])(--[a-z][a-z-]*)", lambda match: f"`{match[1]}`" if match[1] else match[0], text)


def settings_page():
    yield SETTINGS
    for title, opening, kind, elsewhere in SETTING_SECTIONS:
        shown = {name for other in elsewhere for name in other.model_fields} | {"roles"}
        command = main.commands.get(COMMAND_OF.get(kind))
        flags = {option.name: getattr(option, "help", None) or "" for option in command.params} if command else {}
        rows = []
        for name, field in kind.model_fields.items():
            if name not in shown:
                default = None if field.is_required() or kind is Roles else field.default
                flag_help = with_code_marked(re.sub(r"\[default: .*?\]|Repeats\.", "", flags.get(name, "")))
                rows += setting_rows(kind, name, default, name, flag_help)
        yield from (f"## {title}", opening, table(["Key", "Default", "Meaning"], rows))


def setting_rows(kind, name, default, key, otherwise=""):
    """A table that has no words of its own gives a row to each of its keys."""
    owner = next(base for base in kind.__mro__ if name in vars(base).get("__annotations__", {}))
    docstring = package()[f"{owner.__module__.removeprefix('permem_gen.')}.{owner.__name__}.{name}"].docstring
    if isinstance(default, BaseModel) and not docstring and not hasattr(default, "use"):
        return [row for own, value in default for row in setting_rows(type(default), own, value, f"{key}.{own}")]
    meaning = docstring.value if docstring else otherwise
    if choices := choices_of(kind.model_fields[name].annotation):
        meaning += "" if all(f"`{choice}`" in meaning for choice in choices) else f" It is one of {codes(choices)}."
    return [[f"`{key}`", "" if default in (None, "", [], {}) else f"`{toml(default)}`", meaning]]


def choices_of(annotation):
    """Those of a setting that takes nothing else."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    parts = [choices_of(part) for part in get_args(annotation) if part is not type(None)]
    return [choice for part in parts for choice in part] if all(parts) else []


def toml(value):
    if hasattr(value, "use"):  # a gate, a memory system or the like, which a config gives by its name
        return toml(value.use)
    if isinstance(value, BaseModel):
        return "{ " + ", ".join(f"{key} = {toml(own)}" for key, own in value) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(to_jsonable_python(value))


def api_page():
    yield API
    kinds = {
        "function": ("Functions", function_parts),
        "class": ("Classes", class_parts),
        "module": ("Modules", module_parts),
    }
    for kind, (title, parts) in kinds.items():
        yield f"## {title}"
        for name in permem_gen.__all__:
            if (member := package()[name]).kind.value == kind:
                yield f"### `{name}`"
                yield from parts(member.final_target if member.is_alias else member, name)


def function_parts(function, name):
    words = []
    for parameter in function.parameters:
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
        if parameter.kind.value == "keyword-only" and not any(word.startswith("*") for word in words):
            words.append("*")
        default = "" if stars or parameter.default is None else f" = {value_of(parameter.default, function)}"
        if parameter.name not in ("self", "cls"):
            words.append(f"{stars}{parameter.name}: {parameter.annotation}{default}")
    start = f"await {name}(" if "async" in function.labels else f"{name}("
    end = ")" if function.name == "__init__" else f") -> {function.returns}"
    signature = start + ", ".join(words) + end
    if len(signature) > LONGEST_SIGNATURE:
        signature = "\n".join([start, *(f"    {word}," for word in words), end])
    yield f"```python\n{signature}\n```"
    yield from docstring_parts(function)


def value_of(default, function):
    """The name of a constant would tell the reader nothing."""
    constant = function.module.members.get(str(default))
    return constant.value if constant is not None and constant.is_attribute else default


def class_parts(kind, name):
    if "__init__" in kind.members and "dataclass" not in kind.labels:
        yield from function_parts(kind["__init__"], name)
    yield from docstring_parts(kind)
    members = [own for key, own in kind.members.items() if not key.startswith("_") and not key.isupper()]
    rows = [
        [f"`{own.name}`", " or ".join(f"`{part}`" for part in alternatives(own.annotation)), text_of(own)]
        for own in members
        if own.is_attribute and (own.annotation or own.docstring)
    ]
    yield table(["Attribute", "Type", "Meaning"], rows)
    for method in members:
        if method.is_function and method.docstring:
            yield from function_parts(method, f"{name}.{method.name}")


def module_parts(module, name):
    yield from docstring_parts(module)
    for function in module.exports:
        yield from function_parts(module[function], f"{name}.{function}")


def alternatives(annotation):
    """A bar inside code would end a table's cell."""
    if isinstance(annotation, griffe.ExprBinOp):
        return [*alternatives(annotation.left), *alternatives(annotation.right)]
    return [str(annotation).replace(" | ", " or ")] if annotation else []


def text_of(member):
    return member.docstring.value if member.docstring else ""


def docstring_parts(member):
    options = {"warnings": False, "returns_multiple_items": False, "returns_named_value": False}
    for section in member.docstring.parse(**options) if member.docstring else []:
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters" | "attributes":
                yield table(["Argument", "Meaning"], [[f"`{own.name}`", own.description] for own in section.value])
            case "returns" | "raises":
                for own in section.value:
                    what = f" `{own.annotation}`" if section.kind.value == "raises" else ""
                    yield f"**{section.kind.value.capitalize()}{what}:** {own.description}"
            case "examples":
                yield from (text if kind.value == "text" else f"```python\n{text}\n```" for kind, text in section.value)
            case "admonition":
                yield f"**{section.title}:**\n\n{section.value.description}"
            case other:
                raise SystemExit(f"{member.path} has a section of the kind '{other}', which this script cannot write.")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs/reference"
    for name, page in {"commands": commands_page, "settings": settings_page, "api": api_page}.items():
        title, *parts = filter(None, page())
        (folder / f"{name}.md").write_text("\n\n".join([title, *parts, NOTICE]) + "\n", encoding="utf-8")
