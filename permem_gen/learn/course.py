"""What a method is handed to train one model."""

import random
from dataclasses import dataclass
from pathlib import Path

from permem_gen.config.training import TrainSettings
from permem_gen.learn.curve import Log
from permem_gen.learn.tutor import Tutor
from permem_gen.schema import User
from permem_gen.text.embeddings import Embedder
from permem_gen.text.seeds import dice


@dataclass(frozen=True)
class Course:
    users: list[User]
    left_out: list[User]
    """To be measured on, and never learned from."""
    settings: TrainSettings
    folder: Path
    embedder: Embedder
    tutor: Tutor
    log: Log

    @property
    def scratch(self) -> Path:
        """For checkpoints. It is deleted once the model is saved."""
        return self.folder / "checkpoints"

    def steps(self, usual: int) -> int:
        """A stage that is switched off stays so."""
        return usual if self.settings.steps is None or not usual else self.settings.steps

    def dice(self, *purpose: object) -> random.Random:
        return dice(self.settings.seed, *purpose)
