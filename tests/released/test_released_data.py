"""What a release stored opens in every later one. The files in data/ are frozen: add to them, never change them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from conftest import data_of
from stored import FINISHED_USERS, assert_same, generate_again, read, succeeds, unpack

import permem_gen

SPLITS = {"ana": "train", "dee": "validation", "eli": "test"}


def test_format_1_opens_whole():
    unpack("format-1")
    with closing(sqlite3.connect("run/journal.sqlite")) as journal:
        (replies,) = journal.execute("SELECT count(*) FROM replies").fetchone()
    (user,) = permem_gen.load("run")
    assert (len(user.sessions), len(user.facts), user.shift.first_session) == (20, 12, 11)
    assert list(permem_gen.load("release")) == [user]
    assert permem_gen.validate(permem_gen.load("run")) == []

    status = permem_gen.status("run")
    assert sum(row.good_replies for row in status.usage) == replies > 0
    assert (status.state, len(status.quality.items)) == ("finished", 3)
    succeeds("report", "run", "--results", "results", "--out", "report.html")


def test_a_finished_run_opens_whole():
    unpack("finished-run-1")
    benchmark = permem_gen.load("finished")
    assert (benchmark.user_ids, benchmark.language, benchmark.unfinished) == (FINISHED_USERS, "English", "")
    assert_same(list(benchmark), read("expected/users.json"))
    assert permem_gen.validate(benchmark) == []
    counts = {key: value for key, value in read("expected/status.json").items() if key != "quality"}
    status = permem_gen.status("finished")
    assert_same(status, counts)
    assert len(status.quality.items) == 3


def test_the_same_command_leaves_a_finished_run_as_it_is(provider):
    unpack("finished-run-1")
    before = data_of("finished/users")
    generate_again(provider, "finished")
    assert (provider.calls, len(before)) == ([], 9)
    assert data_of("finished/users") == before
    assert_same(list(permem_gen.load("finished")), read("expected/users.json"))


def test_the_same_command_finishes_an_unfinished_run(provider):
    unpack("unfinished-run-1")
    status, benchmark = permem_gen.status("unfinished"), permem_gen.load("unfinished")
    assert (status.state, len(status.failures), benchmark.missing_users) == ("unfinished", 2, 1)
    ((partial, failed),) = benchmark.failed_sessions.items()
    (finished,) = set(benchmark.user_ids) - {partial}
    files, sessions = data_of(f"unfinished/users/{finished}"), benchmark[partial].sessions

    assert "paid for again" in generate_again(provider, "unfinished").stderr
    benchmark = permem_gen.load("unfinished")
    assert (permem_gen.status("unfinished").state, len(benchmark), benchmark.unfinished) == ("finished", 3, "")
    assert permem_gen.validate(benchmark) == []
    assert (data_of(f"unfinished/users/{finished}"), len(files)) == (files, 3)
    kept = [session for session in benchmark[partial].sessions if session.session_id not in failed]
    assert [session.dialogue for session in kept] == [session.dialogue for session in sessions]
    asked_about = {user.id for user in benchmark if any(user.persona[:40] in call.text for call in provider.calls)}
    assert asked_about == set(benchmark.user_ids) - {finished}


def test_a_release_opens_whole():
    unpack("finished-run-1")
    unpack("release-1")
    release = permem_gen.load("release")
    assert_same(list(release), read("expected/users.json"))
    assert permem_gen.validate(release) == []


@pytest.mark.parametrize("table", ["users", "sessions", "memories"])
def test_a_releases_tables_have_the_rows_and_splits_that_it_stored(table):
    unpack("release-1")
    config = table if table == "users" else f"{table}_dynamic"
    shards = Path("release/data", config).glob("*.parquet")
    stored = [row for shard in shards for row in pq.read_table(shard).to_pylist()]
    stored = [{key: row[key] for key in row.keys() - {"canary"}} for row in sorted(stored, key=lambda row: row["user"])]
    assert {row["user"]: row["split"] for row in stored} == SPLITS
    assert_same(permem_gen.load("release").frame(table).to_dicts(), stored)


def test_a_release_keeps_its_splits_when_exported_again():
    unpack("release-1")
    permem_gen.export("release", "again", format="parquet")
    assert dict(permem_gen.load("again").frame("users").select("user", "split").rows()) == SPLITS


@pytest.mark.parametrize("bench", ["finished", "release"])
def test_the_report_takes_stored_results(bench):
    for name in ("finished-run-1", "release-1", "results-1"):
        unpack(name)
    succeeds("report", bench, "--results", "results", "--out", "scored.html")
    plain = permem_gen.write_report(bench, "plain.html")
    assert Path("scored.html").stat().st_size > plain.stat().st_size


def test_stored_results_are_refused_for_another_benchmark():
    unpack("results-1")
    with pytest.raises(permem_gen.InputError):
        permem_gen.write_report("sample", "report.html", results="results")


def test_the_same_job_gives_stored_results_again_from_their_journal(provider):
    unpack("finished-run-1")
    unpack("results-1")
    stored = read("results/results.json")["retention"]
    job = {"gate": ["universal", "oracle", "greedy"], "budget": [3, 20], "users": 2, "sessions": 4, "probe": True}
    model = {"model": "openai/scripted", "api_base": provider.url}
    results = permem_gen.evaluate("finished", "results", judge="llm", progress=False, **job, **model)
    assert provider.calls == []
    assert_same(results.retention, [{key: row[key] for key in ("gate", "budget", "total")} for row in stored])


def score_sample(**settings):
    return permem_gen.evaluate("sample", "out", gate="universal", users=1, progress=False, **settings)


def test_trained_amac_loads_and_scores_without_the_user_that_it_learned_from():
    unpack("trained-1")
    (score,) = score_sample(memory="amac:amac", sessions=20, budget=10).retention
    assert score.total.kept == 57
    permem_gen.evaluate("sample", "two", memory="amac:amac", judge="verbatim", users=2, sessions=2, progress=False)
    rows = map(json.loads, Path("two/retention.jsonl").read_text().splitlines())
    assert {row["user"] for row in rows} == {"u01", "u03"}


@pytest.mark.heavy
def test_trained_folders_that_need_torch_load_and_score(provider):
    unpack("trained-1")
    results = score_sample(memory=["icml:icml", "icml-online:icml"], sessions=20, budget=10)
    assert [score.total.kept for score in results.retention] == [55, 55]

    others = ["rmm:rmm", "membuilder:membuilder", "memfold:memfold"]
    model = {"model": "openai/scripted", "api_base": provider.url}
    results = score_sample(memory=others, judge="verbatim", sessions=3, **model)
    assert [(score.memory, score.users) for score in results.retention] == [(name, 1) for name in others]


@pytest.mark.parametrize(
    ("gate", "decisions"),
    [
        ("recurrence", "001100111010000000101011010111001011"),
        ("recurrence-hindsight", "011100111010100100100001100111000011"),
    ],
)
def test_trained_recurrence_weights_give_the_same_decisions(gate, decisions):
    """The weights were fitted on the first two of these three users."""
    unpack("recurrence-1")
    permem_gen.gate("sample", "out", gate=f"{gate}:recurrence", users=3, sessions=12, progress=False)
    rows = map(json.loads, Path("out/decisions.jsonl").read_text().splitlines())
    assert "".join(str(int(row["store"])) for row in rows if row["gate"] != "universal") == decisions
