"""The real Hub client, against a loopback server that keeps state."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest
from benches import session, write_bench
from conftest import cli
from hub_repositories import READ_TOKEN, WRITE_TOKEN, Refusal, StatefulHub
from provider import error

import permem_gen

pytestmark = pytest.mark.filterwarnings("ignore:Use .content=")  # from the Hub's client

REPO = "lab/memory"
MANIFEST = "release_manifest.json"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    constants = {"OFFLINE": False, "DISABLE_XET": True, "CACHE": str(tmp_path / "cache")}
    for name, value in constants.items():
        monkeypatch.setattr(f"huggingface_hub.constants.HF_HUB_{name}", value)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    with StatefulHub() as server:
        os.environ.update(HF_ENDPOINT=server.url, HF_TOKEN=WRITE_TOKEN)
        bench("bench", "ann")
        yield server


def bench(folder, *users):
    history = [session("I keep bees.", facts=[{"fact": "Keeps bees"}]), session("Hello.", label=False)]
    return write_bench(folder, **dict.fromkeys(users, history))


def publish(source="bench", tag="v1", *flags, status=0):
    result = cli("publish", source, REPO, "--tag", tag, *flags)
    assert result.exit_code == status, result.output
    assert "hf_made_up" not in result.output
    return result.output


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*.*")}


def test_a_published_run_gives_the_same_data_and_scores(hub, job):
    job("--variant", "dynamic", "--users", "2")
    assert f"Published hf://datasets/{REPO}@v1 (private)" in publish("run")
    repo, address = hub.repos[REPO], f"hf://datasets/{REPO}@v1"
    assert repo.private and len(repo.commits) == 2 and repo.tags == {"v1": repo.head}
    permem_gen.export("run", "release", format="parquet")
    assert repo.files == files_of("release") | {".gitattributes": repo.files[".gitattributes"]}
    assert list(permem_gen.load(address)) == list(permem_gen.load("run"))
    for source, out in (("run", "local"), (address, "remote")):
        flags = ("--budget", 3, "--budget", 50, "--judge", "verbatim", "--out", out)
        assert cli("evaluate", source, *flags).exit_code == 0
    scores = [{name: data for name, data in files_of(out).items() if ".jsonl" in name} for out in ("local", "remote")]
    assert scores[0] == scores[1] and "retention.jsonl" in scores[0]
    for command in ("stats", "validate"):
        assert json.loads(cli(command, address, "--json").stdout) == json.loads(cli(command, "run", "--json").stdout)
    for command in (["gate", "--gate", "oracle"], ["report"], ["export", "--format", "locomo"]):
        assert cli(*command, address, "--out", command[0] + ".html" * ("report" in command)).exit_code == 0


def test_nothing_of_this_machine_is_sent(hub, job, provider, tmp_path):
    Path("people.csv").write_text("persona\nA beekeeper in Leeds.\n")
    job.configure('params = { top_p = 0.9, vertex_project = "private-project" }\n')
    os.environ["HOSTED_VLLM_API_KEY"] = "sk-private-key"
    job("--model", f"hosted_vllm/{tmp_path}/weights", "--personas", tmp_path / "people.csv", out="private-folder")
    publish("private-folder")
    files = hub.repos[REPO].files
    sent = b"".join([*files.values(), *hub.received]).decode(errors="replace")
    assert not [
        secret for secret in ("private-", str(tmp_path), provider.url, "journal", WRITE_TOKEN) if secret in sent
    ]
    players = json.loads(files[MANIFEST])["origin"]["recipe"]["models"]
    assert players["agent"] == [{"model": "hosted_vllm/weights", "params": {"top_p": 0.9}}]


def test_an_unchanged_release_makes_no_commit_and_a_tag_never_moves(hub):
    publish()
    repo = hub.repos[REPO]
    assert "already holds this release" in publish()
    assert "no new commit" in publish("bench", "again")
    assert "already names other content" in publish(bench("other", "bo"), status=2)
    assert len(repo.commits) == 2 and repo.tags == {"v1": repo.head, "again": repo.head}


@pytest.mark.heavy
def test_a_smaller_release_removes_its_own_stale_shards_and_nobody_elses_files(hub):
    theirs = {"notes.md": b"ours", "data/users/train-00007.parquet": b"theirs"}
    repo = hub.create(REPO, files=theirs)
    publish("sample")
    assert "removed  data/sessions_dynamic/train-00000.parquet" in publish("bench", "v2")
    permem_gen.export("bench", "release", format="parquet")
    assert repo.files == files_of("release") | theirs | {".gitattributes": repo.files[".gitattributes"]}
    assert [len(permem_gen.load(f"hf://datasets/{REPO}{at}")) for at in ("@v1", "@v2", "")] == [8, 1, 1]
    assert "already holds this release" in publish("sample")
    assert len(repo.commits) == 3


@pytest.mark.parametrize(
    ("step", "survives"), [("create", 0), ("preupload", 0), ("put", 1), ("verify", 0), ("commit", 0), ("tag", 0)]
)
def test_a_rerun_finishes_a_broken_upload(hub, step, survives):
    def break_at(action):
        if action == step and hub.actions.count(step) >= survives:
            raise Refusal(421, "Broken")  # a status that the client does not itself wait out

    hub.before = break_at
    assert "broke off (HTTP 421)" in publish(status=1)
    hub.before = lambda action: None
    publish()
    assert len(hub.repos[REPO].commits) == 2 and hub.actions.count("put") == len(hub.large_files) == 3
    assert list(permem_gen.load(f"hf://datasets/{REPO}@v1")) == list(permem_gen.load("bench"))


def test_a_commit_by_someone_else_meanwhile_is_not_built_on(hub):
    repo = hub.create(REPO)
    hub.before = lambda action: action == "batch" and repo.commit(repo.files | {"new.md": b"x"})
    assert "changed by someone else" in publish(status=1)
    assert not repo.tags and MANIFEST not in repo.files


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("token", "message"),
    [("", "no Hub token"), (READ_TOKEN, "read-only"), ("hf_made_up_wrong", "refused the token"), ("“hf”", "curly")],
)
def test_a_token_that_cannot_write_is_named(hub, token, message, exists):
    if exists:
        hub.create(REPO)
    os.environ["HF_TOKEN"] = token
    assert message in publish(status=2)
    assert not {"put", "commit", "tag"} & set(hub.actions)


def test_the_token_can_come_from_dotenv(hub):
    Path(".env").write_text(f"HF_TOKEN={os.environ.pop('HF_TOKEN')}\n")
    publish()
    assert len(permem_gen.load(f"hf://datasets/{REPO}@v1")) == 1


def test_a_dry_run_lists_the_files_and_sends_nothing(hub):
    del os.environ["HF_TOKEN"]
    listing = publish("bench", "v1", "--dry-run")
    assert all(name in listing for name in ("README.md", MANIFEST, "data/users/")) and not hub.received


def test_nothing_becomes_public_unless_asked(hub):
    assert "(public)" in publish("bench", "v1", "--public") and not hub.repos[REPO].private
    assert "Add --public" in publish("sample", "v2", status=2)
    hub.repos[REPO].private = True
    assert "was private, and stays so" in publish("bench", "v2", "--public")


def test_an_unfinished_run_is_refused_until_its_failed_sessions_are_excluded(hub, job, provider):
    job("--until", "timeline")
    assert "1 user(s) have no sessions yet" in publish("run", "v1", "--exclude-failed", status=1)
    doomed = []

    def filter_one(call):
        if call.is_agent and not doomed:
            doomed.append(call)
            return error(400, "content_policy_violation")
        return None

    provider.script = filter_one
    job(status=3)
    assert "1 session(s) failed" in publish("run", status=1) and not hub.received
    publish("run", "v1", "--exclude-failed")
    published = permem_gen.load(f"hf://datasets/{REPO}@v1")
    assert published.failed_sessions == permem_gen.load("run").failed_sessions and not published.unfinished
    assert b"1 session(s) could not be written and are excluded" in hub.repos[REPO].files["README.md"]
    assert cli("validate", f"hf://datasets/{REPO}@v1").exit_code == 0


def test_an_invalid_benchmark_is_refused(hub):
    write_bench("broken", ann=[session("Hi.", label=False, facts=[{"fact": "Says hi"}])])
    assert "a transient session has reference memories" in publish("broken", status=1) and not hub.received


def test_a_release_folder_goes_with_its_edited_card_and_without_stray_files(hub):
    permem_gen.export("bench", "release", format="parquet")
    with Path("release/README.md").open("a") as card:
        card.write("Our own words.\n")
    expected = files_of("release")
    Path("release/.env").write_text("KEY=1")
    result = permem_gen.publish("release", REPO, tag="v1")
    assert {path: hub.repos[REPO].files[path] for path in result.files} == expected
    assert ".env" not in hub.repos[REPO].files and result.commit == hub.repos[REPO].head


@pytest.mark.parametrize(
    ("files", "flags", "status", "message"),
    [
        ({f"data/users/{split}-00000.parquet": b"x" for split in ("train", "validation", "test")}, [], 2, "not from a"),
        ({MANIFEST: b'{"format_version": 99}'}, [], 2, "Upgrade"),
        ({".gitignore": MANIFEST.encode()}, [], 1, ".gitignore"),
        ({}, ["--license", "made-up"], 2, "--license"),
    ],
)
def test_what_the_repository_cannot_take_is_not_tagged(hub, files, flags, status, message):
    repo = hub.create(REPO, files=files)
    assert message in publish("bench", "v1", *flags, status=status) and not repo.tags


@pytest.mark.parametrize(
    ("repo", "tag"), [("memory", "v1"), ("a/b/c", "v1"), (REPO, "main"), (REPO, "a/b"), (REPO, "")]
)
def test_bad_names_are_refused_before_anything_is_sent(hub, repo, tag):
    assert cli("publish", "bench", repo, "--tag", tag).exit_code == 2 and not hub.received


def test_a_release_that_was_loaded_once_needs_no_network(hub, monkeypatch):
    publish()
    users = list(permem_gen.load(f"hf://datasets/{REPO}@v1"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert list(permem_gen.load(f"hf://datasets/{REPO}@v1")) == users
    shutil.rmtree("cache")
    assert "HF_HUB_OFFLINE" in cli("stats", f"hf://datasets/{REPO}@v1").stderr


def test_what_cannot_be_loaded_is_explained(hub):
    publish()
    repo = hub.repos[REPO]
    sound = repo.files
    shard = next(path for path in sound if path.startswith("data/users"))
    manifest = sound[MANIFEST].replace(shard.encode(), b"../../outside.parquet")
    for revision, files in {
        "escaping": sound | {MANIFEST: manifest},
        "swollen": sound | {shard: sound[shard] * 2},
        "altered": sound | {shard: sound[shard][::-1]},
        "short": {path: data for path, data in sound.items() if path != shard},
        "bare": {},
    }.items():
        repo.tags[revision] = repo.commit(files)
    for address, message in {
        f"{REPO}@escaping": "leads out",
        f"{REPO}@swollen": "larger than its limit",
        f"{REPO}@altered": "checksum",
        f"{REPO}@short": "is missing",
        f"{REPO}@bare": "no release",
        f"{REPO}@v9": "no such revision",
        f"{REPO}@v1/data": "whole repository",
        "lab/other": "no data set called",
        "lab": "hf://datasets/owner/name",
    }.items():
        result = cli("stats", f"hf://datasets/{address}")
        assert result.exit_code == 2 and message in result.stderr, address


def test_croissant_metadata_follows_its_release_and_replaces_nobody_elses(hub):
    for name, source in (("new", "bench"), ("old", bench("other", "bo"))):
        permem_gen.export(source, name, format="parquet")
    Path("old/croissant.json").unlink()
    described = Path("new/croissant.json")
    described.write_text(json.dumps(json.loads(described.read_text()) | {"name": "ours"}))
    publish("new")
    repo = hub.repos[REPO]
    assert repo.files["croissant.json"] == described.read_bytes()
    assert "already names other content" in publish("bench", status=2)
    assert "removed  croissant.json" in publish("old", "v2")
    assert "already holds this release" in publish("other", "v2")
    repo.commit(repo.files | {"croissant.json": b"{}"})
    assert "croissant.json that is not from a release" in publish("new", "v3", status=2)
