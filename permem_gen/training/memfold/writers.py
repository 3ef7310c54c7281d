"""MemFold's writer in training: one that writes notes in its own words, and one that points at the user's."""

import json

from torch import Tensor

from permem_gen.benchmark.schema import User
from permem_gen.scoring.memories.prompted import lines
from permem_gen.training import losses
from permem_gen.training.context import FoldContext
from permem_gen.training.memfold.contexts import NotesSoFar, NoteTaker, SessionNotes, contexts_of
from permem_gen.training.pointing.systems import SentenceNotes
from permem_gen.training.pointing.training import PointingPolicy
from permem_gen.training.policy.demonstrations import TaughtSession, memory_writer, taught
from permem_gen.training.policy.warm_up import PolicyModel


class WritingWriter:
    def __init__(self, context: FoldContext) -> None:
        self._context, self.policy = context, PolicyModel.untrained(context)
        scenes = self.policy.fitting(self._taught(context.users))
        self.contexts, self.unseen = map(self._contexts, (scenes, self._taught(context.left_out)))
        self._lessons = self.policy.balanced(scenes)

    def warm_up(self) -> None:
        self.policy.imitate("writer", self._lessons)

    def rehearsal(self, step: int) -> Tensor:
        lesson, language = self._context.dice("rehearse", step).choice(self._lessons), self.policy.language
        prompt, reply = language.embed(self.policy.ids(lesson)), language.reply_ids(lesson.reply)
        return -losses.reply_mean(*language.log_probs([prompt], [reply]))

    def _taught(self, users: list[User]) -> list[TaughtSession]:
        return taught(self._context, memory_writer(self._context, NoteTaker), users)

    def _contexts(self, scenes: list[TaughtSession]) -> list[NotesSoFar]:
        return contexts_of(
            SessionNotes(s.user, lines(json.loads(s.demonstrations["r1_extract"].reply)["facts"]), s.needed)
            for s in scenes
        )


class PointingWriter:
    def __init__(self, context: FoldContext) -> None:
        self._context, self.policy = context, PointingPolicy(context, SentenceNotes)
        scenes, unseen = map(self.policy.player.taught, (context.users, context.left_out))
        self._scenes = [scene for scene in scenes if scene.lessons]
        self.contexts, self.unseen = (
            contexts_of(SessionNotes(scene.user, lines(scene.stated.values()), list(scene.needed)) for scene in own)
            for own in (scenes, unseen)
        )

    def warm_up(self) -> None:
        self.policy.imitate("writer", self._scenes, self._context.settings.pointing.writer_steps)

    def rehearsal(self, step: int) -> Tensor:
        batch = self._context.dice("rehearse", step).choices(self._scenes, k=self._context.settings.pointing.batch)
        return self.policy.imitation_loss(batch)


Writer = WritingWriter | PointingWriter
