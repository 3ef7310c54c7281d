"""Describes a run, and refuses to continue one under settings that its saved data was not made with."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from typing import Any

from permem_gen.benchmark.formats.run.folder import ModelEntry, RunFolder, RunManifest
from permem_gen.benchmark.formats.run.plan import STAGES, Stage, UserProgress
from permem_gen.benchmark.schema import Persona
from permem_gen.core.errors import InputError
from permem_gen.generation.recipe import Recipe
from permem_gen.generation.settings import ROLES
from permem_gen.llm.model import RoleModels
from permem_gen.llm.prompts import Prompts
from permem_gen.llm.settings import CallSettings
from permem_gen.personas.sources import PersonaPool

# The first stage that each setting can change; the first match counts. What is not here changes no data.
_FIRST_STAGE: dict[str, Stage] = {
    "plan.earliest_start": "profile",
    "plan.months_per_anchor": "timeline",
    "plan.after_shift": "shift",
    "aids.started_turns": "skeleton",
    "aids.projects_at_once": "skeleton",
    "aids.max_sentences": "dialogues",
    **dict.fromkeys(["seed", "language", "domains", "aids.", "profiler ", "judge "], "profile"),
    **dict.fromkeys(["plan.", "planner "], "skeleton"),
    "variant": "shift",
    **dict.fromkeys(["redo", "dialogue.", "user ", "agent "], "dialogues"),
    "quality.": "quality",
    **{f"prompt {stage}/": stage for stage in STAGES},
}
_REMEDY = "Restore it to continue, or give --out a new folder and --from this one. Nothing was changed."


def describe(recipe: Recipe, role_models: RoleModels, prompts: Prompts, pool: PersonaPool) -> RunManifest:
    config = recipe.settings.model_dump(mode="json", exclude={*CallSettings.model_fields, "prompts", "seed"})
    config |= {"personas": pool.label, "domains": [domain.model_dump() for domain in recipe.domains]}
    models = {
        role: [
            ModelEntry(
                model=m.name, params=m.settings.sampling, max_tokens=m.max_tokens, json_mode=m.settings.json_mode
            )
            for m in role_models[role]
        ]
        for role in ROLES
    }
    return RunManifest(
        permem_gen_version=version("permem-gen"),
        seed=recipe.settings.seed,
        config=config,
        models=models,
        prompts=prompts.hashes,
        minors_left_out=pool.minors,
    )


def reconcile(folder: RunFolder, manifest: RunManifest, personas: Iterable[Persona]) -> list[str]:
    """Check that the folder can be continued under `manifest`. Returns the changes that leave its data untouched."""
    saved: dict[str, Persona] = {}
    furthest = -1
    for progress in folder.all_progress():
        if progress.stage:
            saved[progress.plan.persona.id] = progress.plan.persona
            furthest = max(furthest, STAGES.index(_last_stage_with_data(progress, folder)))
    changes = dict(_changes(folder.read_manifest(), manifest)) if folder.manifest_file.exists() else {}
    if clashes := [change for change, stage in changes.items() if STAGES.index(stage) <= furthest]:
        raise InputError(f"{folder.path} holds data made with other settings: {'; '.join(clashes[:5])}. {_REMEDY}")
    _check_personas(folder, saved, manifest.config["users"], personas)
    for user in folder.user_ids() + folder.passed_over_ids() * ("profile" in changes.values()):
        if user not in saved:
            folder.forget(user)
    return list(changes)


def _last_stage_with_data(progress: UserProgress, folder: RunFolder) -> Stage:
    user = progress.plan.persona.id
    if folder.ratings(user):
        return "quality"
    return "dialogues" if folder.has_sessions(user) else progress.stage or "profile"


def _changes(old: RunManifest, new: RunManifest) -> Iterator[tuple[str, Stage]]:
    before, after = _settings(old), _settings(new)
    for name in dict.fromkeys([*before, *after]):
        stage = next((stage for prefix, stage in _FIRST_STAGE.items() if name.startswith(prefix)), None)
        if stage and (was := before.get(name, "unset")) != (now := after.get(name, "unset")):
            opaque = name.startswith(("prompt ", "domains"))
            yield (f"{name} changed" if opaque else f"{name} was {was}, and is now {now}"), stage


def _settings(manifest: RunManifest) -> dict[str, Any]:
    settings = {"seed": manifest.seed, **dict(_flattened(manifest.config))}
    for role, entries in manifest.models.items():
        for seat, entry in enumerate(entries, 1):
            player = f"{role} {seat}" if role == "judge" else role
            settings |= {f"{player} {name}": value for name, value in ({"model": entry.model} | entry.params).items()}
    return settings | {f"prompt {name}": digest for name, digest in manifest.prompts.items()}


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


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
