"""A release's Croissant file, as the standard's own library reads it."""

import json
import socket
from pathlib import Path

import polars as pl
import pytest
from benches import ROOT, session, write_bench

import permem_gen
from permem_gen.benchmark.formats.release.manifest import read_release_manifest
from permem_gen.release.croissant import croissant


def plain(value):
    """A record with the names and types that polars gives."""
    if isinstance(value, dict):
        fields = {name.rpartition("/")[2]: plain(own) for name, own in value.items()}
        return fields if any(own is not None for own in fields.values()) else None
    if isinstance(value, list):
        return list(map(plain, value))
    if isinstance(value, bytes):
        return value.decode()
    return value.date() if hasattr(value, "date") else value


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from its dependencies
def test_mlcroissant_validates_a_release_and_reads_every_record_with_no_network(job, monkeypatch):
    import mlcroissant

    job("--shifts", "2")
    permem_gen.export("run", "release", format="parquet", license="cc-by-4.0", attribution="Thanks to Leeds.")
    asked = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: asked.append(address) or [])
    dataset = mlcroissant.Dataset("release/croissant.json")
    metadata = dataset.metadata
    assert not metadata.issues.errors and metadata.license == ["cc-by-4.0"]
    assert "openai/scripted" in metadata.data_collection
    shards = json.loads(Path("release/release_manifest.json").read_text())["shards"]
    assert {file.content_url: file.sha256 for file in metadata.file_objects} == {s["path"]: s["sha256"] for s in shards}
    assert sorted(records.id for records in metadata.record_sets) == sorted(
        p.name for p in Path("release/data").iterdir()
    )
    for records in metadata.record_sets:
        stored = pl.read_parquet(f"release/data/{records.id}/*.parquet").to_dicts()
        assert stored and list(map(plain, dataset.records(records.id))) == stored
    assert asked == []


@pytest.mark.parametrize("real", [False, True])
def test_it_claims_no_licence_that_was_not_chosen_and_calls_no_real_chat_synthetic(real):
    Path("chats.jsonl").write_text(json.dumps({"messages": session("I keep bees.")["dialogue"]}))
    permem_gen.export("chats.jsonl" if real else write_bench(ann=[session("Hi.")]), "release", format="parquet")
    document = json.loads(Path("release/croissant.json").read_text())
    assert "license" not in document
    assert ("real people" in document["rai:dataCollection"], "synthetic" in document["keywords"]) == (real, not real)


def test_the_reference_benchmark_has_the_file_that_its_manifest_gives():
    folder = ROOT / "outputs/reference"
    manifest = read_release_manifest(folder / "release_manifest.json", "reference")
    assert (folder / "croissant.json").read_text() == croissant(manifest)
