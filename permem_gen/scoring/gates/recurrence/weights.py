"""The fitted numbers of the two gates."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.core.records import Record
from permem_gen.scoring.fitted import FittedWeights, read_weights
from permem_gen.scoring.gates.recurrence.reading import PastChat
from permem_gen.scoring.gates.recurrence.threads import with_hindsight
from permem_gen.scoring.linear import Floats, Linear, probability

SHIPPED = Path(__file__).parent
STORED_FROM = 0.4
"""The probability at which storing pays, if a needed session that is dropped costs 1.5 times a needless one."""


class GateModel(Record):
    manner: Linear
    """Scores a chat on its own. The other two weigh that score with the chat's threads."""
    online: Linear
    hindsight: Linear
    alone: Linear | None = None
    """Weighs the score with no history, for comparison. Format 1 has none."""
    remembered_chats: int = 150
    """An online decision looks back this far, so that its cost does not grow with the history."""
    opening_weight: float = 0.0
    """The part that openings have in the likeness of two chats. Both defaults are what format 1 had."""

    def chances(self, chats: Sequence[PastChat], scores: Sequence[float], *, hindsight: bool) -> Floats:
        """That each chat is worth storing. Online, only the last one's is meant."""
        linear = self.hindsight if hindsight else self.online
        features = with_hindsight(chats, self.opening_weight).features(np.array(scores))
        return probability(linear(features[:, : len(linear.weights)]))

    def chance_alone(self, manner: Floats) -> float:
        if self.alone is None:
            raise InputError("These recurrence weights are too old for history=False. Train them again.")
        return float(probability(self.alone(self.manner(manner).reshape(1))))


def load_weights(folder: str, embedder: str | None) -> FittedWeights[GateModel]:
    """From a folder that `train recurrence` wrote, or the shipped ones if `folder` is empty."""
    return read_weights(GateModel, "recurrence", typed_path(folder) if folder else SHIPPED, embedder)
