"""What a training job is, and how much of it a folder already holds."""

from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.fingerprint import fingerprint, is_fingerprint_of, user_fingerprints
from permem_gen.benchmark.schema import User
from permem_gen.benchmark.selection import Selection
from permem_gen.benchmark.splits import folds_of, groups_of
from permem_gen.core.errors import InputError
from permem_gen.core.files import JOURNAL, write_record
from permem_gen.jobs.job import Job
from permem_gen.jobs.sameness import Identity, changes, recorded
from permem_gen.scoring.results import UserFailure
from permem_gen.training.curve import Curve
from permem_gen.training.folder import CURVE, MANIFEST, ONE_FILE, Fold, Training, read_training
from permem_gen.training.methods import METHODS, Method
from permem_gen.training.models import digest_of
from permem_gen.training.settings import TrainSettings

# The first changes no weight. The others show in the data's fingerprint, the models' names or the prompts' hashes.
_RECORDED_ELSEWHERE = ("checkpoint_seconds", *Selection.model_fields, "folds", "cross_fit", "prompts")


@dataclass
class Manifest:
    folder: Path
    training: Training

    def update(self, **changes: Any) -> Training:
        self.training = self.training.model_copy(update=changes)
        write_record(self.folder / MANIFEST, self.training)
        return self.training

    def record(self, failures: list[UserFailure]) -> None:
        known = {(failure.user, failure.what): failure for failure in [*self.training.failures, *failures]}
        self.update(failures=[failure for _, failure in sorted(known.items())])


def described(name: str, benchmark: Benchmark, users: list[User], job: Job, settings: TrainSettings) -> Training:
    method = METHODS[name]
    others = {table for other in METHODS.values() for table in other.tables} - set(method.tables)
    return Training(
        permem_gen_version=version("permem-gen"),
        method=name,
        benchmark=benchmark.name,
        data=fingerprint(users),
        settings=recorded(settings, leave_out=[*_RECORDED_ELSEWHERE, *others]),
        models=job.models(),
        prompts=job.prompts.hashes if job.models() or method.trains_a_language_model else {},
        users={user.id: " ".join(sorted(set().union(*user_fingerprints(user)))) for user in users},
        splits=_folds(method, benchmark, users, settings),
    )


def _folds(method: Method, benchmark: Benchmark, users: list[User], settings: TrainSettings) -> list[Fold]:
    """A lone model leaves out the benchmark's test users, and others too if those are less than a fold."""
    if method.makes_own_folds:
        return [Fold(model=ONE_FILE, left_out=[])]
    groups = groups_of(users)
    if not method.trains_a_language_model if settings.cross_fit is None else settings.cross_fit:
        folds = [Fold(model=f"fold-{n}", left_out=part) for n, part in enumerate(folds_of(groups, settings.folds), 1)]
        return [*folds, Fold(model="whole", left_out=[])]
    groups.sort(key=lambda group: benchmark.splits[group[0]] != "test")
    tested = [user for group in groups[:-1] for user in group if benchmark.splits[user] == "test"]
    return [Fold(model="fold-1", left_out=max(folds_of(groups, settings.folds)[0], tested, key=len))]


def continued(wanted: Training, users: list[User], folder: Path) -> Training:
    """What the folder has of this same job. Another job's may be replaced only if it has learned nothing yet."""
    if not (folder / MANIFEST).exists():
        if any(not path.name.startswith((".", JOURNAL)) for path in folder.iterdir()):
            raise InputError(f"{folder} has other files in it, and nothing is overwritten. Choose another --out.")
        return wanted
    old = read_training(folder)
    had = {name: digest for name, digest in wanted.prompts.items() if name in old.prompts}  # a release may add some
    changed = list(changes(_identity(old), _identity(wanted)._replace(prompts=had), recorded(TrainSettings())))
    if not is_fingerprint_of(old.data, users):
        changed.append("data")
    if not changed:
        return _without_damaged_models(old, folder)
    if old.saved or Curve(folder / CURVE).stages():
        paid = f" Copy {JOURNAL} into it first, to keep the replies paid for." if (folder / JOURNAL).exists() else ""
        raise InputError(
            f"{folder} holds {old.method} trained on {old.benchmark}, and this job differs in: "
            f"{', '.join(changed[:5])}. Choose another --out.{paid}"
        )
    (folder / CURVE).unlink(missing_ok=True)
    return wanted


def _identity(training: Training) -> Identity:
    """A folder keeps the folds that it began with, so only their number is compared."""
    own = {"method": training.method, "folds": len(training.splits), **training.settings}
    return Identity(own, training.models, training.prompts)


def _without_damaged_models(training: Training, folder: Path) -> Training:
    if training.finished and digest_of(folder, training.saved) == training.weights:
        return training
    unrecorded_is_whole = not training.finished
    whole = [
        model
        for model in training.saved
        if (digest_of(folder, [model]) == known if (known := training.checksums.get(model)) else unrecorded_is_whole)
    ]
    return training.model_copy(update={"saved": whole, "finished": False})
