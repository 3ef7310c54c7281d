"""Runs a pointing system through a user's sessions, with the reference memories or a policy making its choices."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from permem_gen.benchmark.schema import Fact, User
from permem_gen.llm.forms import F, json_schema
from permem_gen.scoring.memories.membuilder import CORE
from permem_gen.scoring.memories.prompted import Decider, FormFiller
from permem_gen.scoring.protocol import Chat, chats_of
from permem_gen.training.context import FoldContext
from permem_gen.training.evidence import questions_after, stating_sentence
from permem_gen.training.pointing.pointer import Question
from permem_gen.training.pointing.systems import MANAGE, NO, YES, SentenceNotes

Choices = dict[str, list[str]]
Asker = Callable[[str, dict[str, Any], dict[str, Any]], Question]
"""Takes a prompt's name, its values and the form's schema."""


@dataclass(frozen=True)
class PointedSession:
    user: str
    chat: Chat
    before: list[str]
    """The teacher's entries."""
    stated: dict[Fact, str]
    """This session's facts, each with the sentence that states it."""
    needed: dict[Fact, str]
    """Likewise, those with a probing question that are needed once it is over."""
    lessons: list[tuple[Question, Choices]]

    def retained(self, entries: list[str]) -> float:
        return fmean(any(entry.endswith(sentence) for entry in entries) for sentence in self.needed.values())


@dataclass
class Chooser:
    """Fills a form with `choose`, and keeps a record."""

    ask: Asker
    choose: Callable[[Question, str, dict[str, Any]], Choices]
    made: list[tuple[Question, Choices]] = field(default_factory=list)

    async def fill(self, form: type[F], prompt: str, **values: Any) -> F:
        question = self.ask(prompt, values, json_schema(form))
        choices = self.choose(question, prompt, values)
        self.made.append((question, {name: choices[name] for name, _ in question.options}))
        return form.model_validate(self.made[-1][1])


@dataclass(frozen=True)
class Player:
    context: FoldContext
    system: type[SentenceNotes]
    ask: Asker

    async def written(self, client: FormFiller, before: list[str], chat: Chat) -> list[str]:
        """The entries after a session, before any is evicted."""
        memory = self.system(Decider(client, self.context.embedder), before)
        await memory.write(chat)
        return [entry.text for entry in await memory.entries()]

    def taught(self, users: Iterable[User]) -> list[PointedSession]:
        self.context.log.doing("gathering the teacher's choices")
        return [scene for scenes in self.context.models.run(map(self._taught, users)) for scene in scenes]

    async def _taught(self, user: User) -> list[PointedSession]:
        stating = {
            fact: sentence
            for session in user.sessions
            for fact in session.gt_memory
            if (sentence := stating_sentence(fact, session, self.context.embedder))
        }
        scenes, by_id = [], {fact.id: sentence for fact, sentence in stating.items()}
        held: list[str] = []
        for session, chat, due in zip(user.sessions, chats_of(user), questions_after(user), strict=True):
            stated, needed = ({f: stating[f] for f in facts if f in stating} for facts in (session.gt_memory, due))
            teacher = Chooser(self.ask, _Teacher(stated, by_id))
            after = await self.written(teacher, held, chat)
            scenes.append(PointedSession(user.id, chat, held, stated, needed, teacher.made))
            held = self.context.settings.capacity.newest(after)
        return scenes


@dataclass(frozen=True)
class _Teacher:
    stated: dict[Fact, str]
    sentence_by_id: dict[str, str]

    def __call__(self, _: Question, prompt: str, values: dict[str, Any]) -> Choices:
        if prompt == MANAGE:
            return {"operation": [self._operation(values["fact"], values["entry"])]}
        profile = {sentence for fact, sentence in self.stated.items() if fact.type == "user_profile"}
        return {
            "keep": [YES if sentence in self.stated.values() else NO for sentence in values["sentences"]],
            "kind": [CORE if sentence in profile else "semantic" for sentence in values["sentences"]],
        }

    def _operation(self, sentence: str, entry: str) -> str:
        if sentence == entry:
            return "skip"
        replaced = (fact.supersedes for fact, own in self.stated.items() if own == sentence and fact.supersedes)
        return "update" if entry in map(self.sentence_by_id.get, replaced) else "add"
