"""Runs one built-in gate or memory system on the scripted provider, through the real gateway."""

import asyncio
import datetime
import json
import re
import zlib
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import numpy as np

import permem_gen
from permem_gen.benchmark.schema import Turn
from permem_gen.core.embeddings import Embedder
from permem_gen.core.resources import shipped
from permem_gen.jobs.engine import Setup, open_locally
from permem_gen.llm.journal import Journal
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings
from permem_gen.scoring.plugins.finding import find
from permem_gen.scoring.plugins.metering import SystemMeter
from permem_gen.scoring.plugins.running import Launcher
from permem_gen.scoring.protocol import Chat

SECRET = "<withheld>"


class Words(Embedder):
    """Texts are near if they share words."""

    def _embed(self, text):
        vector = np.full(512, 1e-3, dtype=np.float32)
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % len(vector)] += 1
        return vector / np.linalg.norm(vector)


class Method:
    """A running instance, whose methods are called like plain ones."""

    def __init__(self, runner, running):
        self.runner, self.running, self.instance = runner, running, running.instance

    def __getattr__(self, name):
        return lambda *arguments: self.runner.run(self.running.call(name, *arguments))

    def texts(self):
        return [entry.text for entry in self.entries()]


@contextmanager
def running(kind, name, provider, **budgets):
    """With no provider, it runs on the embedded model."""
    plugin = find(kind, name)
    roles = plugin.cls.model_roles
    settings = CallSettings(model="openai/scripted", api_base=provider.url, retries=0) if provider else CallSettings()

    async def build():
        setup = Setup(settings, RoleModels(settings, roles), Prompts([*roles, "small"], None, {}))
        engine = await stack.enter_async_context(open_locally(Journal(Path("journal.sqlite")), setup))
        client = engine.client("user").playing(roles[0]).in_stage("test")
        launcher = Launcher(Words("words"), 600)
        return await stack.enter_async_context(launcher.start(plugin, client, SystemMeter(engine.gateway), **budgets))

    with asyncio.Runner() as runner:
        stack = AsyncExitStack()
        try:
            yield Method(runner, runner.run(build()))
        finally:
            runner.run(stack.aclose())


def chat(*messages, date=datetime.date(2019, 3, 9)):
    exchanges = [(Turn(role="user", content=text), Turn(role="assistant", content="Noted.")) for text in messages]
    return Chat(date, sum(exchanges, ()))


def fields(call):
    return list(call.schema["properties"])


def shown(call):
    return call.body["messages"][-1]["content"]


def reply_by_field(provider, **replies):
    """Answers each form whose first field is named, with a document or a function of the call that gives one."""

    def script(call):
        reply = replies.get(fields(call)[0])
        return None if reply is None else json.dumps(reply(call) if callable(reply) else reply)

    provider.script = script


def marked_benchmark(folder="bench", sessions=12, reword_after=None):
    """The sample's first user, with SECRET in all that a gate or a memory system must not see."""
    user = Path(folder, "u01")
    user.mkdir(parents=True)
    for path in sorted((shipped("outputs/sample") / "u01").glob("*.json"))[:sessions]:
        session = json.loads(path.read_text(encoding="utf-8"))
        for field in ("domain", "project_title", "event_title", "event_description"):
            session[field] += SECRET
        for fact in session["gt_memory"]:
            fact.update({field: fact[field] + SECRET for field in ("fact", "probing_question", "answer")})
        if reword_after and session["session_id"] > reword_after:
            session["dialogue"][0]["content"] = "On another note. " + session["dialogue"][0]["content"]
        (user / path.name).write_text(json.dumps(session))
    return folder


def score(command, benchmark, out, provider, **settings):
    """The rows that `gate` or `evaluate` writes."""
    connection = {"model": "openai/scripted", "api_base": provider.url, "progress": False}
    getattr(permem_gen, command)(benchmark, out, **connection, **settings)
    rows = Path(out, {"gate": "decisions.jsonl", "evaluate": "retention.jsonl"}[command]).read_text()
    return [json.loads(line) for line in rows.splitlines()]
