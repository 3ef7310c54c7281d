"""The models in a trained folder."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from permem_gen.benchmark.fingerprint import are_related, user_fingerprints
from permem_gen.benchmark.schema import User
from permem_gen.core.decoding import read_text
from permem_gen.llm.prompts import Prompts
from permem_gen.training.folder import Training, model_folder, training_of
from permem_gen.training.settings import TrainSettings

PROMPTS = "prompts"
_POLICY_PROMPTS = ("memory", "reader")


@dataclass(frozen=True)
class TrainedModel:
    folder: Path
    name: str
    """What journals call it. It changes with the weights, and holds no path."""
    settings: TrainSettings = field(compare=False)

    def prompts(self) -> Prompts:
        return Prompts(_POLICY_PROMPTS, str(self.folder / PROMPTS), {})


def policy_prompts(settings: TrainSettings) -> Prompts:
    """For a policy that writes. The short ones have no instructions or examples, as training takes their place."""
    short = settings.lora.small_prompts
    return Prompts(_POLICY_PROMPTS, settings.prompts, {}, small=short, preferring="learn" if short else "")


def trained(folder: Path) -> TrainedModel:
    training = training_of(folder)
    name = f"trained/{training.method}-{training.weights}-{folder.name}"
    return TrainedModel(folder, name, TrainSettings.model_validate(training.settings))


def digest_of(folder: Path, models: Iterable[str]) -> str:
    """Of the weights and the prompts, however an editor saved them. Old folders depend on it, so it must not change."""
    digest = hashlib.sha256()
    for model in (model_folder(folder, name) for name in models):
        for pattern in ("[!.]*.safetensors", "weights.json", f"{PROMPTS}/*/[!.]*.jinja"):
            for path in sorted(model.glob(pattern), key=Path.as_posix):
                binary = path.suffix == ".safetensors"
                digest.update(path.read_bytes() if binary else "".join(read_text(path).split()).encode())
    return digest.hexdigest()[:12]


def unseen_by(training: Training, folder: Path, user: User) -> str | None:
    """The folder of the model that learned from the most users but not from this one, if there is one."""
    marks = user_fingerprints(user)
    known_as = {name for name, theirs in training.users.items() if are_related(marks, set(theirs.split()))}
    splits = [split for split in training.splits if known_as <= set(split.left_out)]
    return str(model_folder(folder, min(splits, key=lambda split: len(split.left_out)).model)) if splits else None
