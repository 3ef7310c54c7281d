"""A teacher runs a memory system through a user's sessions. Each becomes a scene to imitate, or to play again."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from permem_gen.benchmark.schema import Fact, Session, User
from permem_gen.llm.forms import F
from permem_gen.llm.prompts import Prompts
from permem_gen.scoring.memories.bank import Bank, Filler, Writer
from permem_gen.scoring.protocol import Chat, chats_of
from permem_gen.training.course import Course
from permem_gen.training.evidence import nameless, questions_after
from permem_gen.training.policy.reference import ReferenceTeacher, no_change

Attempt = Callable[[str, str, Any], Awaitable[Any]]


@dataclass(frozen=True)
class Lesson:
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
class Scene:
    user: str
    session: Session
    chat: Chat
    before: list[str]
    after: list[str]
    """The teacher's entries on either side of the session."""
    lessons: dict[str, Lesson]
    needed: list[Fact]
    """Those with a probing question, of this session and of earlier ones."""

    @property
    def own_questions(self) -> list[Fact]:
        return [fact for fact in self.needed if fact in self.session.gt_memory]


@dataclass(frozen=True)
class Classroom:
    system: type[Bank]
    writer: Callable[[Filler], Writer]
    budget: int

    async def written(self, client: Filler, before: list[str], chat: Chat) -> list[str]:
        """The entries after a session, less the oldest if they are over the budget."""
        bank = self.system(self.writer(client), before)
        await bank.write(chat)
        return [entry.text for entry in await bank.entries()][-self.budget :]

    async def scenes(self, user: User, teacher: Filler | None = None, attempt: Attempt | None = None) -> list[Scene]:
        """With no `teacher`, the reference memories teach."""
        scenes, wording = [], nameless(user)
        held: list[str] = []
        for session, chat, needed in zip(user.sessions, chats_of(user), questions_after(user), strict=True):
            recorder = _Recorder(teacher or ReferenceTeacher(session, wording))
            writing = self.written(recorder, held, chat)
            after = await (attempt(user.id, f"teaching session {session.session_id}", writing) if attempt else writing)
            if after is not None:
                lessons = dict(sorted(recorder.lessons.items()))  # as they came in, their order would vary
                scenes.append(Scene(user.id, session, chat, held, after, lessons, needed))
                held = after
        return scenes


def classroom(course: Course, system: type[Bank]) -> Classroom:
    shown = course.settings.lora.entries_shown
    return Classroom(system, lambda client: Writer(client, course.embedder, shown), course.settings.budget)


def taught(course: Course, room: Classroom, users: list[User]) -> list[Scene]:
    tutor = course.tutor
    course.log.doing("gathering the teacher's operations")
    by_user = tutor.run(room.scenes(u, tutor.teacher(u.id), tutor.attempt) for u in users)
    return [scene for scenes in by_user for scene in scenes]


@dataclass(frozen=True)
class _Recorder:
    teacher: Filler
    lessons: dict[str, Lesson] = field(default_factory=dict)

    async def fill(self, form: type[F], prompt: str, **values: Any) -> F:
        filled, task = await self.teacher.fill(form, prompt, **values), prompt.removeprefix("memory/")
        lesson = Lesson(task, values, filled.model_dump_json())
        if not (task == "compress" and lesson.changes_nothing):  # the reference memories cannot teach it
            self.lessons[task] = lesson
        return filled
