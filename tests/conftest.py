import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner
from provider import Provider

from permem_gen.cli.main import main
from permem_gen.core.resources import shipped

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side

SMALL = """
users = 1
[plan.before_shift]
sessions = 10
months = 6
[plan.after_shift]
sessions = 8
months = 6
[dialogue]
exchanges = [2, 3]
[quality]
dialogues_per_user = 2
"""
PRICE = '[prices."openai/scripted"]\ninput = 1\noutput = 1000\ncached_input = 0.5\n'
COST_OF_A_CALL = (60 * 1 + 40 * 0.5 + 10 * 1000) / 1e6


def pytest_addoption(parser):
    parser.addoption("--heavy", action="store_true", help="also run the tests that are slow, or need an extra")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"tiny", "torch"} & set(item.fixturenames) or item.get_closest_marker("slow"):
            item.add_marker("heavy")
        if item.get_closest_marker("heavy") and not config.getoption("--heavy"):
            item.add_marker(pytest.mark.skip("slow, or needs an extra: uv run --all-extras pytest --heavy"))


def cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def start(*arguments, **options):
    command = [sys.executable, "-m", "permem_gen", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def data_of(run):
    """Every data file of a run folder, byte for byte."""
    paths = [path for path in Path(run).rglob("*.json*") if not path.name.startswith(".")]
    return {str(path.relative_to(run)): path.read_bytes() for path in paths if path.name != "manifest.json"}


def edit_prompt(name):
    path = Path("prompts") / f"{name}.jinja"
    path.parent.mkdir(parents=True)
    path.write_text((shipped("prompts") / f"{name}.jinja").read_text().replace("Write in", "Be terse. Write in"))
    return 'prompts = "prompts"'


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder and environment, with none of the developer's keys or endpoints."""
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ)
    for name in before:
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
            del os.environ[name]
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


class Job:
    """A small `generate` against the scripted provider."""

    def __init__(self, provider):
        self.provider = provider
        self.connection = ["--model", "openai/scripted", "--api-base", provider.url]
        self.configure()

    def configure(self, top="", tables=""):
        Path("config.toml").write_text(top + SMALL + tables)

    def arguments(self, *flags, out="run"):
        return ["generate", "--out", out, "--config", "config.toml", *self.connection, *flags]

    def __call__(self, *flags, out="run", status=0):
        result = cli(*self.arguments(*flags, out=out))
        assert result.exit_code == status, result.output
        return result


@pytest.fixture
def job(provider, isolated):
    return Job(provider)


@pytest.fixture(params=["direct", pytest.param("litellm", marks=pytest.mark.heavy)])
def either_transport(request, job, provider):
    """The same job over the direct transport, and through LiteLLM as a hosted provider would be."""
    if request.param == "litellm":
        os.environ["OPENAI_BASE_URL"] = provider.url
        job.connection = job.connection[:2]
    return job


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny chat model."""
    from tiny_model import write_tiny_model

    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


NOTES = """
class Notes:
    def __init__(self, tools):
        self.tools, self.texts = tools, {}

    def write(self, chat):
        self.texts[len(self.texts), chat.date] = self.note(chat)

    def note(self, chat):
        return chat.user_messages[0]

    def entries(self):
        return list(self.texts.items())

    def delete(self, ids):
        for entry_id in ids:
            del self.texts[entry_id]
"""


@pytest.fixture
def small_bench(isolated):
    """Two users, each with four lasting facts of six tokens that they say word for word."""
    for user in ("ann", "bob"):
        Path("bench", user).mkdir(parents=True)
        for number, thing in enumerate(["locker", "seat", "bus", "flat"], 1):
            fact = f"My {thing} is {number}{len(user) if user == 'ann' else 7}."
            turns = zip(["user", "assistant"] * 2, [fact, "Noted.", "Thanks.", "Welcome."], strict=True)
            session = {"month": number, "domain": "Bees", "memory_required": True, "project_id": 1, "event_id": number}
            asked = {"probing_question": f"Which {thing}?", "answer": fact.split()[-1]}
            session["gt_memory"] = [{"type": "user_profile", "fact": fact, "evidence_turn": 0, **asked}]
            session["dialogue"] = [{"role": role, "content": content} for role, content in turns]
            Path("bench", user, f"session_{number:04}.json").write_text(json.dumps(session))
    return "bench"


@pytest.fixture
def lab(isolated):
    """Writes a file of plugins, after a base class `Notes` that keeps one `note` of each session."""
    return lambda code, name="lab.py": Path(name).write_text(NOTES + textwrap.dedent(code))
