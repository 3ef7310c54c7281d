"""Finds the learned systems by name, as plugins. Any other name is left to `scoring`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

from permem_gen.core.decoding import typed_path
from permem_gen.core.errors import InputError
from permem_gen.scoring.plugins import finding
from permem_gen.scoring.plugins.finding import Plugin
from permem_gen.scoring.registry import Kind
from permem_gen.scoring.settings import ScoreSettings
from permem_gen.training.folder import Training, read_training
from permem_gen.training.methods import METHODS, imported, require_extra
from permem_gen.training.models import digest_of, unseen_by
from permem_gen.training.settings import TrainSettings


def find(settings: ScoreSettings, kind: Kind, wanted: str | type) -> Plugin:
    head, colon, folder = wanted.partition(":") if isinstance(wanted, str) else ("", "", "")
    owners = {name: method for method, entry in METHODS.items() for name in getattr(entry, kind, {})}
    method = owners.get(head, "")
    learned = getattr(METHODS[method], kind)[head] if method else None
    if not learned or (learned.needs_folder and not colon):
        return finding.find(kind, wanted, also=owners)
    require_extra(method)
    training = _finished(method, folder, settings) if colon else None
    if method == "amac":
        with_model = _amac_asks_a_model(training, settings)
    else:
        with_model = bool(learned.with_model) and settings.names_a_model("answerer", "judge")
    declared: dict[str, object] = {"rehearsed": not METHODS[method].trains_a_language_model}
    if METHODS[method].trains_a_language_model and (settings.batch or settings.batch_files):
        raise InputError(f"{wanted} runs its model on this machine, so leave out --batch and --batch-files.")
    trained_with = TrainSettings.model_validate(training.settings if training else {})
    if method == "memfold":
        declared["soft_vectors"] = trained_with.memfold.vectors
    declared["version"] = f"trained on {training.benchmark}, weights {training.weights}" if training else "untrained"
    if training:
        declared["cautions"] = list(_cautions(str(wanted), kind, training, settings))
    if learned.pointing and trained_with.pointing.enabled:
        cls = imported(learned.pointing)
    else:
        cls = imported(learned.with_model if with_model else learned.cls)
    model_for = partial(unseen_by, training, typed_path(folder)) if training else None
    return Plugin(str(wanted), cls, folder, declared, model_for)


def _finished(method: str, typed: str, settings: ScoreSettings) -> Training:
    folder = typed_path(typed)
    training = read_training(folder)
    if training.method != method:
        raise InputError(f"{folder} holds {training.method}, not {method}. Name it as {training.method}:{typed}")
    if not training.finished:
        raise InputError(f"The training in {folder} is not finished. Run its `permem-gen train` command again.")
    if digest_of(folder, training.saved) != training.weights:
        raise InputError(
            f"The weights or prompts in {folder} are missing or changed. Copy the whole folder again, "
            "or run the same `permem-gen train` command, which trains them again."
        )
    if (fitted_with := training.settings["embedder"]) != settings.embedder:
        raise InputError(f"{folder} was trained with the embedder {fitted_with}. Give the same --embedder here.")
    if settings.engine == "ray":
        raise InputError("Trained models are read from this machine's disk, so leave out --engine ray.")
    return training


def _cautions(name: str, kind: Kind, training: Training, settings: ScoreSettings) -> Iterator[str]:
    learned = TrainSettings.model_validate(training.settings)
    token_budgets: Sequence[int | None] = settings.token_budget or (None,)
    scored = set(product(settings.budget, token_budgets))
    weighs_room = training.method in ("amac", "icml") or (learned.pointing.enabled and training.method != "memfold")
    if kind == "memories" and weighs_room and scored != {learned.capacity}:
        yield (
            f"{name} learned how much to save at a budget of {learned.capacity}. "
            "Train it with the --budget and --token-budget that you score at."
        )
    if training.failures:
        yield f"{len(training.failures)} step(s) failed in training {name}. Its training.json lists them."


def _amac_asks_a_model(training: Training | None, settings: ScoreSettings) -> bool:
    """Its weights suit the kind of utility that they were fitted to."""
    named = settings.names_a_model("memory")
    if training and training.models and not named:
        model = training.models["memory"]["model"]
        raise InputError(f"This amac was fitted to the utility that {model} gives. Name a model with --model.")
    return bool(training.models) if training else named
