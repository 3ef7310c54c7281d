"""Benchmarks in the paper's layout, and gates' scores on them."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest
from benches import ROOT, rows, session, write_bench
from conftest import cli

import permem_gen


def test_an_export_reads_back_as_a_folder_and_as_a_zip(job):
    job("--variant", "dynamic")
    cli("export", "run", "--format", "permembench", "--out", "paper")
    shutil.make_archive("paper", "zip", ".", "paper")
    (original,) = permem_gen.load("run")
    for source in ("paper", "paper.zip"):
        benchmark = permem_gen.load(source)
        (user,) = benchmark
        assert user.sessions == original.sessions
        assert user.shift == original.shift.model_copy(update={"name": "", "description": ""})
        assert benchmark.anomalies == {}


def test_outside_data_is_read_leniently_and_its_anomalies_are_counted():
    odd = session("B", month="1", event_id=1, facts=[{"fact": "B", "type": "preference"}, {"fact": " "}])
    odd["dialogue"].append({"role": "user", "content": None})
    write_bench(
        ann=[session("A", month=2, memory_required="true"), odd, session("Gone"), session("\ud83d C", month=None)]
    )
    Path("bench/ann/session_0003.json").unlink()
    Path("bench/ann/._session_0001.json").write_bytes(b"\0")
    benchmark = permem_gen.load("bench")
    assert [(s.session_id, s.dialogue[0].content) for s in benchmark["ann"].sessions] == [(1, "A"), (2, "B"), (4, " C")]
    assert benchmark.anomalies == {
        "facts left out as empty or unreadable": 1,
        "facts of an unknown type, taken as user_profile": 1,
        "facts with no evidence turn, all scored": 1,
        "gaps in session ids": 1,
        "project events repeated or out of order": 1,
        "sessions that go back a month or more": 1,
        "sessions without a month": 1,
        "turns left out as empty or unreadable": 1,
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("ann/session_0001.json", "{", "session_0001.json is not valid JSON"),
        ("ann/session_0001.json", "[" * 100_000, "is not valid JSON"),
        ("ann/session_0001.json", "{}", "has no 'dialogue'"),
        ("ann/session_0001.json", " " * 50_000_001, "larger than the limit"),
        ("../ann/session_0001.json", "{}", "a path that leads out"),
        ("notes.txt", "", "no USER/session_0001.json files"),
    ],
    ids=["broken", "deep", "no dialogue", "huge", "escaping", "empty"],
)
def test_a_zip_that_cannot_be_read_gets_a_message(name, content, message):
    with zipfile.ZipFile("bench.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    result = cli("stats", "bench.zip")
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("table", "message"),
    [("uuid,last_static_session\nbob,1\n", "no row for 1 user"), ("uuid,last_static_session\nann,x\n", "row 2")],
)
def test_bad_cutoffs_are_named(table, message):
    write_bench(ann=[session("A")])
    Path("cutoffs.csv").write_text(table)
    assert message in cli("stats", "bench", "--cutoffs", "cutoffs.csv").stderr


def test_gates_are_scored_around_the_shift_and_always_beside_universal():
    class Keen:
        def decide(self, chat):
            return "keen" in chat.transcript

    before = [session("keen"), session("dull"), session("dull", label=False)]
    after = [session("keen", label=False, domain="Bees"), session("dull", label=False), session("keen", domain="Bread")]
    write_bench(ann=before + after)
    Path("cutoffs.csv").write_text("uuid,last_static_session\nann,3\n")
    results = permem_gen.gate("bench", "out", gate=Keen, cutoffs="cutoffs.csv", progress=False)
    scores = {(s.gate, s.part): [each and each.value for each in (s.f1, s.fnr, s.fpr)] for s in results.gates}
    assert scores["universal", "all"] == [2 / 3, 0, 1]
    assert scores["Keen", "all"] == [2 / 3, 1 / 3, 1 / 3]
    assert scores["Keen", "before_shift"] == [2 / 3, 1 / 2, 0]
    assert scores["Keen", "after_shift"] == [2 / 3, 0, 1 / 2]
    assert scores["Keen", "demoted_domain"] == [None, None, 1]
    assert [(row["session_id"], row["store"]) for row in rows("decisions")][:2] == [(1, True), (2, False)]


def test_unlabelled_data_gets_decisions_and_null_metrics():
    write_bench(ann=[session("A", memory_required=None)])
    result = cli("gate", "bench", "--gate", "universal", "--out", "out", "--json")
    assert [score["f1"] for score in json.loads(result.stdout)["gates"]] == [None]
    assert "has no gate labels" in result.stderr
    assert len(rows("decisions")) == 1
    assert cli("gate", "bench", "--gate", "oracle", "--out", "out").exit_code == 2


def test_the_papers_config_prints_the_published_values_beside_ours(job):
    flags = ["--config", ROOT / "examples/paper_gating.toml", "--users", 1, "--out", "out"]
    lines = cli("gate", "sample", *flags, *job.connection).stdout.splitlines()
    assert any(line.startswith("before shift") and "greedy" in line and ".733 / .301 / .259" in line for line in lines)
    assert any(line.startswith("all") and "hindsight" in line and ".784 / .010 / .782" in line for line in lines)


def test_a_shift_that_nothing_records_is_no_fault_but_a_label_that_changes_back_is():
    turned = session("Now it is a chore.", label=False, domain="Bees")
    write_bench(ann=[session("I keep bees."), turned])
    assert [cli(*command).exit_code for command in (["audit", "bench", "--strict"], ["validate", "bench"])] == [0, 0]
    permem_gen.export("bench", "release", format="parquet")
    assert permem_gen.validate("release") == []
    write_bench(ann=[session("I keep bees."), turned, session("Bees again.", project=2, event_id=1)])
    assert ["both labels" in problem.message for problem in permem_gen.validate("bench")] == [True]


def test_a_small_zip_that_unpacks_to_a_great_deal_is_refused_unread():
    with zipfile.ZipFile("bench.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(1, 4):
            archive.writestr(f"ann/session_{number}.json", " " * 45_000_000)
    with pytest.raises(permem_gen.InputError, match="user ann is larger than the limit of 100 MB"):
        permem_gen.load("bench.zip")
