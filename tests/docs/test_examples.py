"""Every file in examples/ runs. A new one is found by itself."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from benches import ROOT, rows
from following import commands, run

import permem_gen
from permem_gen.training.settings import train_settings

EXAMPLES = [
    pytest.param(path, id=path.name, marks=[pytest.mark.heavy] if "mem0" in path.name else [])
    for path in sorted((ROOT / "examples").glob("*.*"))
]


def command_in(example):
    """The one that the file's opening comment gives, with its paths made absolute."""
    text = example.read_text(encoding="utf-8").replace("\\\n", " ")
    found = re.search(rf"permem-gen (?:generate|gate|evaluate|train) .*examples/{example.name}.*", text)
    return found and [word.replace("examples/", f"{example.parent}/") for word in commands(found[0])[0]]


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_runs(example, provider):
    words = command_in(example)
    if example.suffix == ".toml":
        run_config(example, words, provider)
    elif words:
        run_plugin(example, words)
    else:
        run_program(example, provider)


def run_program(example, provider):
    """It has an OpenAI client of its own."""
    os.environ |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
    provider.script = lambda call: '{"memory": [{"id": "0", "text": "A scripted note"}]}'
    done = subprocess.run([sys.executable, example], capture_output=True, text=True)
    assert done.returncode == 0 and "A scripted note" in done.stdout, done.stderr
    assert "peanuts" in provider.calls[-1].text or "skipped" in done.stdout


def run_config(example, words, provider):
    """A scripted server stands in for the model, and `sample` for data that does not ship."""
    assert words, "Begin the file with a comment that gives the command which uses it."
    flags = ["--config", example, "--api-base", provider.url, "--out", "out"]
    if words[1] == "train":  # it needs a GPU
        assert train_settings(example, {}).model_fields_set
    elif words[1] == "generate":
        run([*words[:2], *flags, "--users", 2, "--until", "skeleton"])
        assert permem_gen.status("out").users_by_stage == {"skeleton": 2}
    else:
        run([*words[:2], "sample", *flags, "--users", 1, "--sessions", 3])
        assert provider.calls and rows("decisions")


def run_plugin(example, words):
    with ExitStack() as stack:
        if "MEMORY_URL" in example.read_text(encoding="utf-8"):
            command = [sys.executable, example, "0"]
            service = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            stack.callback(service.kill)
            os.environ["MEMORY_URL"] = service.stdout.readline().strip()
        run([*words, "--users", 1, "--sessions", 4, "--judge", "verbatim", "--out", "out"])
    assert all(row["entries"] for row in rows("entries")) and rows("retention")
