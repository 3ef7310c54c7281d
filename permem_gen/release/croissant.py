"""A release's Croissant metadata (MLCommons, version 1.1). Like the card, it says only what the manifest says."""

import json
from typing import Any

import pyarrow as pa

from permem_gen.benchmark.formats.release.manifest import ReleaseManifest, Shard
from permem_gen.benchmark.formats.release.tables import schemas
from permem_gen.release.provenance import NO_LICENSE, SYNTHETIC

CROISSANT = "croissant.json"

_PARQUET = "application/x-parquet"
_TERMS = """
arrayShape citeAs column containedIn equivalentProperty extract field fileObject fileProperty fileSet format includes
isArray isLiveDataset jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate
separator source subField transform
"""
# The standard's own context. Its addresses are names, which no reader fetches.
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")},
    **{term: {"@container": "@language"} for term in ("name", "description")},
    **{term: f"cr:{term}" for term in _TERMS.split()},
}
_DATA_TYPES = {pa.string(): "sc:Text", pa.int64(): "sc:Integer", pa.bool_(): "sc:Boolean", pa.date32(): "sc:Date"}
_ROWS = {
    "users": "One row for each user: their persona, their domains and their life events.",
    "sessions": "One row for each chat: its label (memory_required), its turns and its reference memories (gt_memory).",
    "memories": "One row for each reference memory, with the text of the turn that states it (evidence).",
}
_VARIANTS = {"": "", "static": " It stops before the shift.", "dynamic": " It covers the whole history."}


def croissant(manifest: ReleaseManifest) -> str:
    """Files are named relative to the release, so the text holds wherever the folder is put."""
    columns = {str(table): schema for table, schema in schemas(manifest.format_version).items()}
    users = sum(shard.rows for shard in manifest.configs["users"])
    synthetic = manifest.origin.kind in SYNTHETIC
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": "personalised-assistant-memory",
        "description": f"Chat histories of {users} user(s), for scoring gates and memory systems of AI assistants. "
        f"Exported by permem-gen {manifest.permem_gen_version}. {manifest.canary}",
        "keywords": ["permem-gen", "memory", "benchmark", *(["synthetic"] if synthetic else [])],
        "license": None if manifest.license == NO_LICENSE else manifest.license,
        "creditText": manifest.attribution,
        "inLanguage": "en" if manifest.language == "English" else manifest.language,
        "rai:dataCollection": _collection(manifest),
        "rai:dataUseCases": "Scoring gates and memory systems. It is not for training language models.",
        "rai:dataLimitations": _limits(manifest),
        "distribution": [
            *map(_file_object, manifest.shards),
            *(_file_set(config, shards) for config, shards in manifest.configs.items()),
        ],
        "recordSet": [_record_set(config, columns[config.partition("_")[0]]) for config in manifest.configs],
    }
    return json.dumps({key: value for key, value in document.items() if value}, indent=1) + "\n"


def describes(text: bytes, manifest: ReleaseManifest) -> bool:
    """Whether a Croissant file, however it has been edited, is about these very shards."""
    return all(shard.sha256.encode() in text for shard in manifest.shards)


def _collection(manifest: ReleaseManifest) -> str:
    origin = manifest.origin
    if origin.recipe:
        models = sorted({player.model for players in origin.recipe.models.values() for player in players})
        return f"It is model-written and model-labelled. permem-gen ran these language models: {', '.join(models)}."
    if origin.kind == "sample":
        return "It is permem-gen's sample, which is model-written and model-labelled."
    if origin.kind in SYNTHETIC:
        return "It was converted from PerMem-Bench's layout, which does not record who wrote it. Take it as synthetic."
    return f"It was converted from the format '{origin.kind}', and may be real people's chats."


def _limits(manifest: ReleaseManifest) -> str:
    limits = ["Scores on few users have wide intervals."]
    if manifest.origin.kind in SYNTHETIC:
        limits.append("Simulated users are tidier than real ones, and share their models' biases.")
    if manifest.missing_users or manifest.failed_sessions:
        limits.append("Some users or sessions could not be written, as release_manifest.json records.")
    return " ".join(limits)


def _file_object(shard: Shard) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": shard.path,
        "name": shard.path,
        "contentUrl": shard.path,
        "contentSize": f"{shard.bytes} B",
        "encodingFormat": _PARQUET,
        "sha256": shard.sha256,
    }


def _file_set(config: str, shards: list[Shard]) -> dict[str, Any]:
    """Files are named one by one, since a pattern could take in somebody else's."""
    name = f"{config}_files"
    paths = [shard.path for shard in shards]
    return {"@type": "cr:FileSet", "@id": name, "name": name, "encodingFormat": _PARQUET, "includes": paths}


def _record_set(config: str, schema: Any) -> dict[str, Any]:
    table, _, variant = config.partition("_")
    fields = [
        _field(
            f"{config}/{column.name}",
            column,
            {"fileSet": {"@id": f"{config}_files"}, "extract": {"column": column.name}},
        )
        for column in [*schema, pa.field("canary", pa.string())]
    ]
    description = _ROWS[table] + _VARIANTS[variant]
    return {"@type": "cr:RecordSet", "@id": config, "name": config, "description": description, "field": fields}


def _field(field_id: str, column: Any, source: dict[str, Any]) -> dict[str, Any]:
    field: dict[str, Any] = {"@type": "cr:Field", "@id": field_id, "name": column.name}
    kind = column.type
    if pa.types.is_list(kind):
        field |= {"isArray": True, "arrayShape": "-1"}
        kind = kind.value_type
    if not pa.types.is_struct(kind):
        return field | {"dataType": _DATA_TYPES[kind], "source": source}
    parts = [_field(f"{field_id}/{part.name}", part, source | {"transform": {"jsonPath": part.name}}) for part in kind]
    return field | {"subField": parts}
