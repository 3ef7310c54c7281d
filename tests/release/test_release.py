import hashlib
import json
import re
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from benches import session, write_bench
from conftest import cli, data_of
from huggingface_hub import DatasetCard

import permem_gen
from permem_gen.release.shards import write_shards

MANIFEST = Path("release/release_manifest.json")
HISTORY = [session("I keep bees.", facts=[{"fact": "Keeps bees"}]), session("Hello.", label=False)]


def export(source, *flags, out="release", status=0):
    result = cli("export", source, "--format", "parquet", "--out", out, *flags)
    assert result.exit_code == status, result.output
    return result


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.*")}


def card_text():
    return Path("release/README.md").read_text(encoding="utf-8")


def refusal(source="release"):
    result = cli("validate", source)
    assert result.exit_code == 2, result.output
    return result.stderr


@pytest.fixture
def load_dataset(monkeypatch, tmp_path):
    import datasets

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    return lambda *config: datasets.load_dataset(str(tmp_path / "release"), *config, cache_dir=str(tmp_path / "cache"))


@pytest.fixture
def small():
    export(write_bench(ann=HISTORY))
    return json.loads(MANIFEST.read_text())


def test_a_release_holds_the_run_exactly_and_always_in_the_same_bytes(job):
    job("--variant", "dynamic", "--users", "3")
    export("run", "--license", "CC-BY-4.0")
    users = list(permem_gen.load("run"))
    assert list(permem_gen.load("release")) == users and all(user.shift and user.profile for user in users)
    shutil.copytree("run", "moved")
    export("moved", "--license", "cc-by-4.0", out="again")
    export("release", out="from_release")
    assert files_of("release") == files_of("again") == files_of("from_release")


def test_the_card_tells_how_the_data_was_made_and_its_config_makes_it_again(job):
    Path("nemotron_usa.csv").write_text("persona\nA beekeeper in Leeds.\n")
    job.configure("temperature = 0.7\n")
    job("--personas", "nemotron_usa.csv", "--seed", "5")
    export("run", "--license", "cc-by-4.0", "--attribution", "Thanks to Leeds.")
    card = card_text()
    for part in ("is synthetic", "openai/scripted", "self-assessment", "Broken structure", "canary 7c1f", "Limits"):
        assert part in card
    assert re.search("Credit: .*NVIDIA.*CC BY 4.0.*Thanks to Leeds", card)
    assert DatasetCard(card).data.license == "cc-by-4.0"
    Path("config.toml").write_text(re.search(r"```toml\n(.*?)```", card, re.DOTALL)[1])
    job.connection = job.connection[2:]
    job(out="remade")
    assert data_of("remade") == data_of("run")


def test_peoples_and_models_text_stays_text_in_the_card(job):
    hostile = "<img src=x> ![a](b) | `` ``` {{ 7*7 }} https://host.invalid\n# Title"
    job("--language", hostile, "--model", "openai/<b>|x")
    export("run", "--attribution", hostile)
    card = card_text()
    assert "<img" not in card and "<b>" not in card and "\n# Title" not in card and card.count("```") == 6
    prose = re.sub(r"```.*?```", "", card, flags=re.DOTALL)
    assert "![a]" not in prose and "://host" not in prose and "{{ 7&#42;7 }}" in prose


@pytest.mark.heavy
def test_datasets_and_polars_read_every_config_and_the_card_has_their_sizes(load_dataset):
    export("sample")
    configs = DatasetCard(card_text()).data["configs"]
    assert len(configs) == 5
    listed = {path for config in configs for files in config["data_files"] for path in files["path"]}
    assert listed == {path for path in files_of("release") if path.endswith(".parquet")}
    for name in (config["config_name"] for config in configs):
        table, _, variant = name.partition("_")
        loaded, frame = load_dataset(name), pl.read_parquet(f"release/data/{name}/*.parquet").drop("canary")
        assert loaded.num_rows == dict(frame["split"].value_counts().rows())
        assert f"| {name} | {len(frame)} | {loaded.num_rows['train']} |" in card_text()
        expected = permem_gen.load("sample").frame(table, variant=variant or "dynamic")
        assert frame.sort("user", maintain_order=True).equals(expected)
    assert sum(load_dataset().num_rows.values()) == 8 * 28


def test_shards_share_one_schema_whatever_their_values(monkeypatch, load_dataset):
    monkeypatch.setattr("permem_gen.release.shards.ROW_GROUP_BYTES", 1)
    monkeypatch.setattr("permem_gen.release.shards.SHARD_BYTES", 1)
    blank = session("Hi.", label=False, memory_required=None, event_title=1)
    full = session("I keep bees.", facts=[{"fact": "Keeps bees", "answer": 0.5}], event_title=0.5)
    write_bench(**{name: [session(f"I am {name}.")] for name in "abcd"})
    first, second = sorted(user for user, split in permem_gen.load("bench").splits.items() if split == "train")
    export(write_bench(**{first: [blank], second: [full]}))
    shards = sorted(Path("release/data/sessions_static").glob("train-*"))
    assert [path.name for path in shards] == ["train-00000.parquet", "train-00001.parquet"]
    assert pq.read_schema(shards[0]) == pq.read_schema(shards[1])
    assert load_dataset("sessions_static")["train"]["event_title"] == ["1", "0.5"]
    assert list(load_dataset("memories_static")) == ["train"]
    assert list(permem_gen.load("release")) == list(permem_gen.load("bench"))


@pytest.mark.heavy
def test_memory_does_not_grow_with_users(tmp_path):
    user = permem_gen.load("sample")["u01"]

    def peak(count):
        most = 0

        def read(name):
            nonlocal most
            most = max(most, pa.total_allocated_bytes() + tracemalloc.get_traced_memory()[0])
            return user.model_copy(update={"id": name})

        splits = {f"u{number}": "train" for number in range(count)}
        users = permem_gen.Benchmark("many", list(splits), None, read, _stored_splits=splits)
        tracemalloc.start()
        write_shards(users, tmp_path / str(count), ["static"], "canary")
        tracemalloc.stop()
        return most

    assert peak(600) < 1.6 * peak(200)


def test_a_large_release_surveys_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr("permem_gen.release.parquet.SURVEYED_USERS", 2)
    export(write_bench(**dict.fromkeys("abc", HISTORY)))
    assert "a sample of 2 users" in card_text() and "| users | 3 |" in card_text()


def test_an_unfinished_run_gives_a_release_that_says_so():
    write_bench(ann=HISTORY)
    Path("bench/excluded.csv").write_text("uuid,session_id\nann,3\n")
    export("bench", status=3)
    assert "It is unfinished" in card_text() and cli("validate", "release").exit_code == 3
    export("release", "--exclude-failed", out="settled")
    assert cli("validate", "settled").exit_code == 0 and permem_gen.load("settled").failed_sessions == {"ann": [3]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"path": "../outside.parquet"}, "leads out"),
        ({"path": "/outside.parquet"}, "leads out"),
        ({"path": "data/users/..\\..\\..\\train-00000.parquet"}, "leads out"),
        ({"path": "data/users/train-00009.parquet"}, "is missing"),
        ({"bytes": 10**9 + 1}, "limit of 1 GB a shard"),
        ({"sha256": "0" * 64}, "checksum"),
        ({"rows": "many"}, "shards.0.rows"),
    ],
)
def test_a_manifest_is_not_trusted(small, change, message):
    small["shards"][0] |= change
    MANIFEST.write_text(json.dumps(small))
    assert message in refusal()


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_version": 99, "new": 1}', "Upgrade"), ("{", "not JSON"), ("[]", "not a sound"), (None, "limit of 16")],
)
def test_a_manifest_that_is_newer_or_unreadable_gets_a_message(small, text, message):
    MANIFEST.write_text(text or " " * (16 * 2**20 + 1))
    assert message in refusal()


def test_a_link_out_of_the_release_is_not_followed(small):
    path = Path("release", small["shards"][0]["path"])
    path.symlink_to(path.rename("outside.parquet").resolve())
    assert "a link that leads out" in refusal()


def with_column(table, name, values):
    return table.set_column(table.schema.get_field_index(name), name, values)


def swollen(table):
    """A gigabyte and more of text, in a few kilobytes."""
    text = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 10**6])
    return with_column(table.take([0] * 2000), "domain", text)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: with_column(table, "user", pa.array(["../ann"] * 2)), "leads out"),
        (lambda table: with_column(table, "user", pa.array(["bo"] * 2)), "do not match"),
        (lambda table: with_column(table, "month", pa.array([None] * 2, pa.int64())), "sessions.0.month"),
        (lambda table: table.drop(["dialogue"]), "other columns"),
        (swollen, "limit of 1000 MB"),
        (None, "cannot be read as Parquet"),
    ],
)
def test_a_shard_is_not_trusted_for_matching_its_checksum(small, change, message):
    shard = next(shard for shard in small["shards"] if "sessions" in shard["path"])
    path = Path("release", shard["path"])
    if change:
        pq.write_table(change(pq.read_table(path)), path, compression="zstd", store_schema=False)
    else:
        path.write_text("version https://git-lfs.invalid/spec/v1")
    shard |= {"bytes": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    MANIFEST.write_text(json.dumps(small))
    assert message in refusal()


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [("../ann/session_0001.json", 2, "leads out"), ("ann/session_0001.json", 50_000_001, "limit of 50 MB")],
)
def test_a_zip_that_escapes_or_swells_is_refused(name, size, message):
    with zipfile.ZipFile("bench.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, " " * size)
    assert message in export("bench.zip", status=2).stderr
    assert list(Path().iterdir()) == [Path("bench.zip")]


def test_bad_options_are_named_and_leave_nothing_behind(small):
    assert "such as cc-by-4.0" in export("bench", "--license", "CC BY", out="new", status=2).stderr
    assert "--cutoffs" in export("release", "--cutoffs", "x.csv", out="new", status=2).stderr
    assert "already exists" in export("bench", status=2).stderr
    assert not Path("new").exists()
    with pytest.raises(permem_gen.InputError, match="Did you mean 'sessions'"):
        permem_gen.load("release").frame("session")
