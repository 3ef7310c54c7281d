"""The models in a trained folder, and the choice among them that keeps a user from being scored by their own labels."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from permem_gen.bench.linear import fingerprints
from permem_gen.bench.protocol import chats_of
from permem_gen.config.training import TrainSettings
from permem_gen.schema import User
from permem_gen.store.trained import Split, Training, model_folder, training_of
from permem_gen.text.prompts import Prompts

PROMPTS = "prompts"
POLICY_PROMPTS = ("memory", "reader")

_SAME_USER = 0.25  # strangers may share a stock phrase or two


@dataclass(frozen=True)
class Trained:
    folder: Path
    name: str
    """What journals call it. It changes with the weights, and holds no path."""
    settings: TrainSettings = field(compare=False)

    def prompts(self) -> Prompts:
        return Prompts(POLICY_PROMPTS, str(self.folder / PROMPTS), {})


def trained(folder: Path) -> Trained:
    training = training_of(folder)
    name = f"trained/{training.method}-{training.weights}-{folder.name}"
    return Trained(folder, name, TrainSettings.model_validate(training.settings))


def splits_of(users: list[str], folds: int, *, cross_fit: bool) -> list[Split]:
    """The first leaves out the first users, so that `--users` can score other systems on just those."""
    count = min(folds, len(users))
    parts = [users[part * len(users) // count : (part + 1) * len(users) // count] for part in range(count)]
    splits = [Split(model=f"fold-{number}", left_out=part) for number, part in enumerate(parts, 1)]
    return [*splits, Split(model="whole", left_out=[])] if cross_fit else splits[:1]


def marks_of(user: User) -> str:
    """Facts count too, so that a user is known again with new dialogues."""
    return fingerprints([*("\n".join(c.user_messages) for c in chats_of(user)), *(f.fact for f in user.facts)])


def unseen_by(training: Training, folder: Path, user: User) -> str | None:
    """The folder of the model that learned from the most users but not from this one, if there is one."""
    marks = set(marks_of(user).split())
    known_as = {name for name, theirs in training.users.items() if _same(marks, set(theirs.split()))}
    splits = [split for split in training.splits if known_as <= set(split.left_out)]
    return str(model_folder(folder, min(splits, key=lambda split: len(split.left_out)).model)) if splits else None


def digest_of(folder: Path, models: Iterable[str]) -> str:
    """Of the weights, which no editor or line-ending conversion touches."""
    digest = hashlib.sha256()
    for model in models:
        for path in sorted(model_folder(folder, model).glob("[!.]*")):
            if path.suffix == ".safetensors" or path.name == "weights.json":
                digest.update(path.read_bytes().strip())
    return digest.hexdigest()[:12]


def _same(ours: set[str], theirs: set[str]) -> bool:
    return len(ours & theirs) > _SAME_USER * min(len(ours), len(theirs))
