"""A teacher runs a memory system through a user's sessions. Each becomes a scene to imitate, or to play again."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.llm.forms import F
from permem_gen.llm.prompts import Prompts
from permem_gen.scoring.memories.prompted import Decider, FormFiller, PromptedMemory
from permem_gen.scoring.protocol import Chat, chats_of
from permem_gen.training.capacity import Capacity
from permem_gen.training.context import FoldContext
from permem_gen.training.evidence import nameless, questions_after
from permem_gen.training.policy.reference import ReferenceTeacher, no_change

Attempt = Callable[[str, str, Any], Awaitable[Any]]


@dataclass(frozen=True)
class Demonstration:
    """One request of a memory system, and the teacher's reply."""

    task: str
    values: dict[str, Any]
    reply: str

    @property
    def changes_nothing(self) -> bool:
        return bool(json.loads(self.reply) == no_change(self.task))

    def prompt(self, prompts: Prompts) -> list[dict[str, str]]:
        return prompts.render(f"memory/{self.task}", self.values)

    def example(self, prompts: Prompts) -> dict[str, list[dict[str, str]]]:
        """In TRL's conversational prompt-completion format."""
        return {"prompt": self.prompt(prompts), "completion": [{"role": "assistant", "content": self.reply}]}


@dataclass(frozen=True)
class TaughtSession:
    user: str
    session: Session
    chat: Chat
    before: list[str]
    after: list[str]
    """The teacher's entries on either side of the session."""
    demonstrations: dict[str, Demonstration]
    needed: list[Fact]
    """Those with a probing question, of this session and of earlier ones."""

    @property
    def own_questions(self) -> list[Fact]:
        return [fact for fact in self.needed if fact in self.session.gt_memory]


@dataclass(frozen=True)
class MemoryWriter:
    system: type[PromptedMemory]
    decider: Callable[[FormFiller], Decider]
    budget: int | None
    token_budget: int | None = None

    async def written(self, client: FormFiller, before: list[str], chat: Chat) -> list[str]:
        """The entries after a session, less the oldest if they are over the budget."""
        memory = self.system(self.decider(client), before)
        await memory.write(chat)
        return Capacity(self.budget, self.token_budget).newest(entry.text for entry in await memory.entries())

    async def scenes(
        self, user: User, teacher: FormFiller | None = None, attempt: Attempt | None = None
    ) -> list[TaughtSession]:
        """With no `teacher`, the reference memories teach."""
        scenes, wording = [], nameless(user)
        held: list[str] = []
        for session, chat, needed in zip(user.sessions, chats_of(user), questions_after(user), strict=True):
            recorder = _Recorder(teacher or ReferenceTeacher(session, wording))
            writing = self.written(recorder, held, chat)
            after = await (attempt(user.id, f"teaching session {session.session_id}", writing) if attempt else writing)
            if after is not None:
                demonstrations = dict(
                    sorted(recorder.demonstrations.items())
                )  # as they came in, their order would vary
                scenes.append(TaughtSession(user.id, session, chat, held, after, demonstrations, needed))
                held = after
        return scenes


def memory_writer(context: FoldContext, system: type[PromptedMemory]) -> MemoryWriter:
    shown = context.settings.lora.entries_shown
    return MemoryWriter(system, lambda client: Decider(client, context.embedder, shown), *context.settings.capacity)


def taught(context: FoldContext, writer: MemoryWriter, users: list[User]) -> list[TaughtSession]:
    models = context.models
    context.log.doing("gathering the teacher's operations")
    by_user = models.run(writer.scenes(u, models.teacher(u.id), models.attempt) for u in users)
    return [scene for scenes in by_user for scene in scenes]


@dataclass(frozen=True)
class _Recorder:
    teacher: FormFiller
    demonstrations: dict[str, Demonstration] = field(default_factory=dict)

    async def fill(self, form: type[F], prompt: str, **values: Any) -> F:
        filled, task = await self.teacher.fill(form, prompt, **values), prompt.removeprefix("memory/")
        demonstration = Demonstration(task, values, filled.model_dump_json())
        if not (task == "compress" and demonstration.changes_nothing):  # the reference memories cannot teach it
            self.demonstrations[task] = demonstration
        return filled
