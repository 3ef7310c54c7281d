"""Describes a run, and refuses to continue one under settings that its saved data was not made with."""

from collections.abc import Iterable
from importlib.metadata import version

from permem_gen.benchmark.formats.run.folder import ModelEntry, RunFolder, RunManifest
from permem_gen.benchmark.formats.run.plan import UserProgress
from permem_gen.benchmark.schema import Persona
from permem_gen.core.config import merged
from permem_gen.core.errors import InputError
from permem_gen.generation.inputs import GenerationInputs
from permem_gen.generation.settings import AS_IN_PIPELINE_1, ROLES, GenerateSettings
from permem_gen.generation.stages import first_to_read, reached
from permem_gen.jobs.job import Job
from permem_gen.jobs.sameness import Identity, changes, recorded

PIPELINE = 2
# The first only gives other settings their defaults. The others choose users, which `_check_personas` looks after.
_HARMLESS = ("preset", "users", "personas", "min_age")
_REMEDY = "Restore it to continue, or give --out a new folder and --from this one. Nothing was changed."


def describe(inputs: GenerationInputs, job: Job) -> RunManifest:
    recipe, pool = inputs.recipe, inputs.pool
    adapted = {row.model: row.adaptations for row in job.usage()}
    config = recorded(recipe.settings, leave_out=["prompts", "seed"])
    config |= {"personas": pool.label, "domains": [domain.model_dump() for domain in recipe.domains]}
    models = {
        role: [
            ModelEntry(
                model=m.name,
                params=m.settings.sampling,
                max_tokens=m.max_tokens,
                json_mode=m.settings.json_mode,
                adaptations=adapted.get(m.name, []),
            )
            for m in job.role_models[role]
        ]
        for role in ROLES
    }
    return RunManifest(
        permem_gen_version=version("permem-gen"),
        seed=recipe.settings.seed,
        config=config,
        models=models,
        prompts=job.prompts.hashes,
        minors_left_out=pool.minors,
        personas_sampled=pool.sampled,
        pipeline=PIPELINE,
        first_prompts=inputs.first_prompts,
    )


def reconcile(folder: RunFolder, manifest: RunManifest, personas: Iterable[Persona]) -> list[str]:
    """Check that the folder can be continued under `manifest`. Returns the changes that leave its data untouched."""
    begun = [progress for progress in folder.all_progress() if progress.stage]
    saved = {progress.plan.persona.id: progress.plan.persona for progress in begun}
    with_data = {_last_stage_with_data(progress, folder) for progress in begun}
    old = folder.read_manifest() if folder.manifest_file.exists() else manifest
    if old.pipeline < PIPELINE:
        old = old.model_copy(update={"prompts": manifest.prompts})  # what it finished stays, and the rest takes these
    changed = changes(_identity(old), _identity(manifest), merged(recorded(GenerateSettings()), AS_IN_PIPELINE_1))
    stages = {change: first_to_read(name) for name, change in changed.items()}
    if clashes := [change for change, stage in stages.items() if any(reached(last, stage) for last in with_data)]:
        raise InputError(f"{folder.path} holds data made with other settings: {'; '.join(clashes[:5])}. {_REMEDY}")
    _check_personas(folder, saved, manifest.config["users"], personas)
    for user in [*folder.user_ids(), *(folder.passed_over_ids() if "profile" in stages.values() else [])]:
        if user not in saved:
            folder.forget(user)
    return list(stages)


def _last_stage_with_data(progress: UserProgress, folder: RunFolder) -> str:
    user = progress.plan.persona.id
    if folder.ratings(user):
        return "quality"
    return "dialogues" if folder.has_sessions(user) else progress.stage or "profile"


def _identity(manifest: RunManifest) -> Identity:
    settings = {name: value for name, value in manifest.config.items() if name not in _HARMLESS}
    models = {
        f"{role} {seat}" if role == "judge" else role: {"model": entry.model, **entry.params}
        for role, entries in manifest.models.items()
        for seat, entry in enumerate(entries, 1)
    }
    return Identity({"seed": manifest.seed, **settings}, models, manifest.prompts)


def _check_personas(folder: RunFolder, saved: dict[str, Persona], seats: int, personas: Iterable[Persona]) -> None:
    """Every saved user must be among those that this run would choose."""
    unmatched = dict(saved)
    if len(saved) > seats:
        raise InputError(
            f"{folder.path} holds {len(saved)} users, and none is deleted. Ask for --users {len(saved)} or more."
        )
    passed_over = set(folder.passed_over_ids())
    for persona in personas:
        if not unmatched or not seats:
            break
        seats -= persona.id not in passed_over
        if unmatched.get(persona.id) == persona:
            del unmatched[persona.id]
    if unmatched:
        raise InputError(
            f"{folder.path} holds the user {min(unmatched)}, whom these personas would not give: the source has "
            "changed. Restore it, or if you only added personas ask for more --users, or give --out a new folder."
        )
