"""Every released name, flag and setting keeps working. More may be added."""

import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
import surface
from conftest import cli, main
from stored import DATA, read, succeeds


def breaks(released, now):
    """What a caller of `released` would trip over in `now`."""
    for path, old in released.items():
        if path not in now:
            yield f"{path} is gone"
            continue
        for key, was in old.items():
            value = now[path].get(key)
            if key == "parameters":
                yield from breaks(within(path, was), within(path, value or {}))
            elif not compatible(key, was, value):
                yield f"{path}: '{key}' was {was}, and is {value}"
        if "choices" in now[path] and "choices" not in old:
            yield f"{path} takes only {now[path]['choices']}"
    for path in now.keys() - released.keys():
        owner = path.rpartition(" ")[0]
        if now[path].get("required") and (owner in released or owner.endswith(":")):
            yield f"{path} is new, and required"


def within(path, parameters):
    return {f"{path}: {name}": parameter for name, parameter in parameters.items()}


def compatible(key, was, value):
    if key == "required":
        return was or not value
    if key == "choices" and value is None:
        return True
    return set(was) <= set(value or []) if isinstance(was, list) else was == value


def test_the_python_api_is_a_superset_of_the_released_one():
    assert list(breaks(read(DATA / "api.json"), surface.api())) == []


def test_the_commands_are_a_superset_of_the_released_ones():
    assert list(breaks(read(DATA / "commands.json"), surface.commands())) == []


FIRST = {"required": True, "by_name": True, "position": 0}


@pytest.mark.parametrize(
    ("parameters", "broken"),
    [
        ({"a": FIRST | {"required": False}, "b": {"required": False}}, False),
        ({"b": FIRST}, True),
        ({"a": FIRST | {"position": 1}}, True),
        ({"a": {"required": True, "by_name": True}}, True),
        ({"a": FIRST, "b": {"required": True}}, True),
    ],
)
def test_the_comparison_allows_only_compatible_changes(parameters, broken):
    assert any(breaks({"f": {"parameters": {"a": FIRST}}}, {"f": {"parameters": parameters}})) == broken


def test_the_console_script_runs_the_commands():
    assert distribution("permem-gen").entry_points["permem-gen"].load() is main


AFTER_THE_COMMANDS = """
import importlib, pkgutil, sys
from importlib.metadata import distribution
import permem_gen

main = distribution("permem-gen").entry_points["permem-gen"].load()
for command in sys.argv[1].split():
    main([command, "--help"], standalone_mode=False)
for module in pkgutil.iter_modules(permem_gen.__path__):
    if module.name != "__main__":
        importlib.import_module(f"permem_gen.{module.name}")
for _ in range(2):  # looking up one name may import a module that hides another
    hidden = [name for name in sys.argv[2].split() if not callable(getattr(permem_gen, name))]
    assert not hidden, hidden
assert permem_gen.rewards.exact_match("The bees", "bees") == 1
"""


def test_no_module_hides_a_public_function_once_everything_is_imported():
    commands = [path.split()[1] for path, own in read(DATA / "commands.json").items() if is_subcommand(path, own)]
    names = [path for path, own in read(DATA / "api.json").items() if "." not in path and own["is"] != "module"]
    arguments = [sys.executable, "-c", AFTER_THE_COMMANDS, " ".join(commands), " ".join(names)]
    result = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


def is_subcommand(path, described):
    return described["is"] == "command" and " " in path


@pytest.mark.parametrize(
    "command", ["generate --dry-run", "evaluate sample --dry-run", "gate sample --dry-run", "train amac sample"]
)
def test_every_released_setting_is_accepted_and_an_unknown_one_is_not(command, provider):
    os.environ["SCRIPTED_API_KEY"] = "not-a-real-key"
    Path("prompts/probe").mkdir(parents=True)
    Path("prompts/probe/answer.jinja").write_text("{% block user %}Answer briefly.{% endblock %}")
    Path("personas.jsonl").write_text("".join(f'{{"id": "p{n}", "persona": "Keeps {n} hives."}}\n' for n in range(5)))
    Path("cutoffs.csv").write_text("uuid,last_static_session\n" + "".join(f"u0{n},28\n" for n in range(1, 9)))
    name = command.split()[0].replace("gate", "evaluate")
    own, header, own_tables = (DATA / f"configs/{name}.toml").read_text().partition("\n[")
    shared = (DATA / "configs/calls.toml").read_text().replace("PROVIDER", provider.url)
    config = own + shared + header + own_tables
    arguments = [*command.split(), "--out", "out", "--config", "config.toml"]

    Path("config.toml").write_text(f"no_such_setting = 1\n{config}")
    assert cli(*arguments).exit_code == 2
    Path("config.toml").write_text(config)
    succeeds(*arguments)
