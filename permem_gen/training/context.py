"""What a method is handed to train one model."""

import random
from dataclasses import dataclass
from pathlib import Path

from permem_gen.benchmark.schema import User
from permem_gen.core.embeddings import Embedder
from permem_gen.core.seeds import dice
from permem_gen.training.curve import Log
from permem_gen.training.named_models import NamedModels
from permem_gen.training.settings import TrainSettings
from permem_gen.training.turns import CandidateMaker, History


@dataclass(frozen=True)
class FoldContext:
    benchmark: str
    users: list[User]
    left_out: list[User]
    """To be measured on, and never learned from."""
    settings: TrainSettings
    folder: Path
    embedder: Embedder
    models: NamedModels
    log: Log
    already_read: dict[str, History]
    """By user. A job's models share it, since embedding the turns can take longer than training."""

    @property
    def scratch(self) -> Path:
        """For checkpoints. It is deleted once the model is saved."""
        return self.folder / "checkpoints"

    @property
    def candidates(self) -> CandidateMaker:
        return CandidateMaker(self.embedder, self.settings.by_sentence)

    def steps(self, usual: int) -> int:
        """A stage that is switched off stays so."""
        return usual if self.settings.steps is None or not usual else self.settings.steps

    def histories(self, users: list[User]) -> list[History]:
        for number, user in enumerate(users, 1):
            if user.id not in self.already_read:
                self.log.doing(f"reading user {number} of {len(users)}")
                self.already_read[user.id] = History.of(user, self.candidates)
        return [self.already_read[user.id] for user in users]

    def dice(self, *purpose: object) -> random.Random:
        return dice(self.settings.seed, *purpose)
