"""Writes gate decisions and memory operations as chats, for supervised training with TRL or any tool like it."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import IO, Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.schema import Session, User
from permem_gen.core.embeddings import DEFAULT_EMBEDDER, embedder
from permem_gen.core.errors import InputError
from permem_gen.core.files import append_rows, replacing
from permem_gen.llm.prompts import Prompts
from permem_gen.scoring.gates.prompted import opening
from permem_gen.scoring.memories.membuilder import MemBuilder
from permem_gen.scoring.memories.memory_r1 import MemoryR1
from permem_gen.scoring.memories.prompted import Decider
from permem_gen.scoring.protocol import chats_of
from permem_gen.scoring.settings import DEFAULT_BUDGET
from permem_gen.training.policy.demonstrations import MemoryWriter

Row = dict[str, Any]

_SYSTEMS = {"memory-r1": MemoryR1, "membuilder": MemBuilder}


def write_sft(benchmark: Benchmark, folder: Path) -> None:
    """The prompts are those that `evaluate` sends, so a model trained on them is scored with `--model`."""
    prompts = Prompts(("gate", "memory"), None, {})
    with ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())

        @cache
        def file(name: str, split: str) -> IO[str]:
            return stack.enter_context(replacing(folder / name / f"{split}.jsonl"))

        for user in benchmark:
            for name, row in (*_gate_rows(user, prompts), *_memory_rows(user, prompts, portal)):
                append_rows(file(name, benchmark.splits[user.id]), [row])
    if not any(folder.iterdir()):
        raise InputError(f"{benchmark.name} has neither labels nor reference memories, so there is nothing to learn.")


def _gate_rows(user: User, prompts: Prompts) -> Iterator[tuple[str, Row]]:
    for session, chat in zip(user.sessions, chats_of(user), strict=True):
        if (required := session.memory_required) is not None:
            kind, title = (
                ("A step in a longer project", session.project_title) if required else ("A one-off matter", "")
            )
            reply = {"reason": f"{kind}: {title}." if title else f"{kind}.", "memory_required": required}
            prompt = prompts.render("gate/greedy", {"chat": opening(chat)})
            yield "gate", _row(user, session, "greedy", prompt, json.dumps(reply, ensure_ascii=False))


def _memory_rows(user: User, prompts: Prompts, portal: BlockingPortal) -> Iterator[tuple[str, Row]]:
    for name, system in _SYSTEMS.items() if user.facts else ():
        writer = MemoryWriter(system, lambda client: Decider(client, embedder(DEFAULT_EMBEDDER)), DEFAULT_BUDGET)
        for scene in portal.call(writer.scenes, user):
            for demonstration in scene.demonstrations.values():
                yield (
                    name,
                    _row(user, scene.session, demonstration.task, demonstration.prompt(prompts), demonstration.reply),
                )


def _row(user: User, session: Session, task: str, prompt: list[dict[str, str]], reply: str) -> Row:
    probes = [fact for fact in session.gt_memory if fact.probing_question and fact.answer]
    return {
        "messages": [*prompt, {"role": "assistant", "content": reply}],
        "user": user.id,
        "session_id": session.session_id,
        "task": task,
        "questions": [fact.probing_question for fact in probes],
        "answers": [fact.answer for fact in probes],
    }
