"""What `generate` was asked for, read and checked before any money is spent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from permem_gen.benchmark.formats.run.folder import RunFolder
from permem_gen.core.decoding import PathLike, typed_path
from permem_gen.core.errors import InputError, suggestion
from permem_gen.generation.domains import read_domains
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.settings import ROLES, GenerateSettings, generate_settings
from permem_gen.generation.stages import STAGES
from permem_gen.llm.prompts import Prompts
from permem_gen.personas.sources import PersonaPool, open_personas


@dataclass(frozen=True)
class GenerationInputs:
    recipe: Recipe
    pool: PersonaPool
    prompts: Prompts
    until: str
    earlier: list[Path]
    """The journals of runs whose replies may be reused."""
    warnings: list[str]
    first_prompts: dict[str, str]
    """As the manifest has them."""


def read_inputs(
    folder: RunFolder, config: PathLike | None, until: str, reuse: PathLike | None, flags: dict[str, Any]
) -> GenerationInputs:
    if until not in STAGES:
        raise InputError(f"There is no stage '{until}'. {suggestion(str(until), STAGES)}")
    old = RunFolder(typed_path(reuse)) if reuse else None
    begun = folder.read_manifest() if folder.manifest_file.is_file() else None
    first_prompts = (begun.prompts if begun.pipeline == 1 else begun.first_prompts) if begun else {}
    settings = _with_redos(generate_settings(config, flags, begun_by_pipeline_1=bool(first_prompts)), old)
    recipe = Recipe(settings, read_domains(settings.domains))
    ordered_as = begun or (old.read_manifest() if old else None)
    sample_files = ordered_as.personas_sampled if ordered_as else True
    pool = open_personas(settings.personas, seed=settings.seed, min_age=settings.min_age, sample_files=sample_files)
    _refuse_the_impossible(recipe, pool)
    shared = {"language": settings.language, "started_turns": settings.aids.started_turns}
    small = settings.aids.small_prompts
    kept = folder.prompts if begun and begun.config["aids"]["small_prompts"] == small else None
    prompts = Prompts(STAGES, settings.prompts, shared, small=small, kept=kept)
    warnings = [*_warnings(settings), *(f"No stage uses the prompt {name} any more." for name in prompts.retired)]
    return GenerationInputs(recipe, pool, prompts, until, [old.journal_file] if old else [], warnings, first_prompts)


def _with_redos(settings: GenerateSettings, old: RunFolder | None) -> GenerateSettings:
    """Sessions that were redone for the old run stay redone."""
    if old is None:
        if settings.redo:
            raise InputError("--redo makes a new version of a run, so give that run with --from.")
        return settings
    inherited = old.read_manifest().config["redo"]
    if not old.journal_file.exists():
        raise InputError(f"{old.path} has no journal, so none of its replies can be reused. Leave out --from.")
    for name in settings.redo:
        user, _, session = name.rpartition(":")
        progress = old.progress(user) if user in old.user_ids() else None
        if not progress or session not in map(str, range(1, len(progress.plan.schedule()) + 1)):
            raise InputError(
                f"{old.path} has no session '{name}'. Write USER:SESSION, as `permem-gen show` lists them."
            )
    return settings.model_copy(update={"redo": sorted(inherited + settings.redo)})


def _refuse_the_impossible(recipe: Recipe, pool: PersonaPool) -> None:
    settings = recipe.settings
    if settings.twins and settings.users % 2:
        raise InputError(f"Twins come in pairs, so give --users an even number, not {settings.users}.")
    if settings.shifts > 1 and settings.variant == "static":
        raise InputError("A static history has no shift. Leave out --shifts, or use --variant dynamic.")
    if pool.size * (2 if settings.twins else 1) < settings.users:
        minors = f" ({pool.minors} under {settings.min_age} left out)" if pool.minors else ""
        raise InputError(
            f"{settings.users} users were asked for, but {pool.label} has only {pool.size} personas{minors}. "
            "Lower --users, or give --personas more."
        )
    needed, third = (3, ", and one to appear at the shift") if settings.variant == "dynamic" else (2, "")
    if len(recipe.domains) < needed:
        raise InputError(
            f"A {settings.variant} benchmark needs at least {needed} domains (a long-horizon one, a transient "
            f"one{third}), and there are only {len(recipe.domains)}. Give --domains more."
        )


def _warnings(settings: GenerateSettings) -> list[str]:
    warnings = []
    embedded = any(own.embedded for role in ROLES for own in settings.models_for(role))
    if embedded and settings.preset != "demo":
        warnings.append(
            f"The {settings.preset} preset is made for large models, and would take days on the embedded one. "
            "Name a model with --model, or use --preset demo."
        )
    if settings.aids.small_prompts and settings.language.lower() not in ("english", "en"):
        warnings.append(f"The built-in examples are in English, so a small model may not keep to {settings.language}.")
    return warnings
