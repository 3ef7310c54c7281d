"""What a release stored opens in every later one. The files in data/ are frozen: add to them, never change them."""

import shutil

import pytest
from benches import ROOT, evaluate
from conftest import cli

import permem_gen
from permem_gen.llm.journal import Journal


def test_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(ROOT / "tests/data/format-1.zip", tmp_path)
    (user,) = permem_gen.load("run")
    assert (len(user.sessions), len(user.facts), user.shift.first_session) == (20, 12, 11)
    assert list(permem_gen.load("release")) == [user]
    assert permem_gen.validate(permem_gen.load("run")) == []

    status = permem_gen.status("run")
    journal = Journal(tmp_path / "run/journal.sqlite")
    assert len(journal.replies_of(user.id)) == sum(row.good_replies for row in status.usage) > 0
    journal.close()
    assert (status.state, len(status.quality.items)) == ("finished", 3)
    assert cli("report", "run", "--results", "results", "--out", "report.html").exit_code == 0


def test_trained_folders_of_format_1_load_and_score(tmp_path, provider):
    pytest.importorskip("trl")
    shutil.unpack_archive(ROOT / "tests/data/trained-1.zip", tmp_path)
    heads = ["amac:amac", "icml:icml", "icml-online:icml"]
    results = evaluate("sample", memory=heads, judge="local", users=1, sessions=20, budget=10)
    assert [score.total.kept for score in results.retention] == [57, 55, 55]
    assert "amac:amac has learned from 1 of these users, so nothing is scored on them." in results.notes

    others = ["rmm:rmm", "membuilder:membuilder", "memfold:memfold"]
    results = evaluate("sample", memory=others, users=1, sessions=3, model="openai/scripted", api_base=provider.url)
    assert [(score.memory, score.users) for score in results.retention] == [(name, 1) for name in others]
