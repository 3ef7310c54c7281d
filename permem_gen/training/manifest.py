"""What a training job is, and whether a folder holds the same one."""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.fingerprint import fingerprint
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.splits import Marks, kin, splits_of
from permem_gen.core.errors import InputError
from permem_gen.core.files import JOURNAL, write_record
from permem_gen.jobs.engine import Setup
from permem_gen.scoring.results import UserFailure
from permem_gen.training.curve import Curve
from permem_gen.training.folder import CURVE, MANIFEST, Training, read_training
from permem_gen.training.methods import METHODS
from permem_gen.training.progress import TrainingProgress
from permem_gen.training.settings import TrainSettings

_SHARED_SETTINGS = ("budget", "steps", "seed", "embedder")


@dataclass
class Manifest:
    folder: Path
    training: Training
    watcher: TrainingProgress

    def update(self, **changes: Any) -> Training:
        self.training = self.training.model_copy(update=changes | {"notes": self.watcher.notes})
        write_record(self.folder / MANIFEST, self.training)
        return self.training

    def record(self, failures: list[UserFailure]) -> None:
        known = {(gap.user, gap.what): gap for gap in [*self.training.failures, *failures]}
        self.update(failures=[gap for _, gap in sorted(known.items())])


def described(method: str, benchmark: Benchmark, users: list[User], setup: Setup, settings: TrainSettings) -> Training:
    digest = hashlib.sha256(b"".join(hashlib.sha256(fingerprint(user)).digest() for user in users))
    cross_fit = not METHODS[method].trains_a_language_model if settings.cross_fit is None else settings.cross_fit
    return Training(
        permem_gen_version=version("permem-gen"),
        method=method,
        benchmark=benchmark.name,
        data=digest.hexdigest()[:16],
        settings=settings.model_dump(mode="json", include={*_SHARED_SETTINGS, *METHODS[method].tables}),
        models={role: {"model": m[0].name, **m[0].settings.sampling} for role, m in setup.role_models.opened.items()},
        prompts=setup.prompts.hashes if setup.role_models.opened or METHODS[method].trains_a_language_model else {},
        users={user.id: " ".join(sorted(Marks(user).all)) for user in users},
        splits=splits_of(kin(users), settings.folds, cross_fit=cross_fit),
    )


def continued(wanted: Training, folder: Path) -> Training:
    """What the folder has of this same job. Another job's may be replaced only if it has learned nothing yet."""
    if not (folder / MANIFEST).exists():
        if any(not path.name.startswith((".", JOURNAL)) for path in folder.iterdir()):
            raise InputError(f"{folder} has other files in it, and nothing is overwritten. Choose another --out.")
        return wanted
    old = read_training(folder)
    fields = ("method", "data", "splits", "models", "prompts")
    changed = [name for name in fields if getattr(old, name) != getattr(wanted, name)]
    changed += [name for name, value in wanted.settings.items() if old.settings.get(name, value) != value]
    if not changed:
        return old
    if old.saved or Curve(folder / CURVE).stages():
        paid = f" Copy {JOURNAL} into it first, to keep the replies paid for." * (folder / JOURNAL).exists()
        raise InputError(
            f"{folder} holds {old.method} trained on {old.benchmark}, and this job differs in: {', '.join(changed)}. "
            f"Choose another --out.{paid}"
        )
    (folder / CURVE).unlink(missing_ok=True)
    return wanted
