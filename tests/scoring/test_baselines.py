import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from benches import ROOT, evaluate
from conftest import cli

import permem_gen
from permem_gen.scoring.baselines import baseline_folders


def test_compare_sets_a_system_beside_the_baselines_that_were_scored_alike():
    shutil.copytree(ROOT / "outputs/baselines/raw-test", "mine")
    standings = permem_gen.compare("mine", "baselines").standings
    folders = {own.memory: own.folder for own in standings if own.token_budget == 1000}
    assert folders["raw"] == "mine" and folders["mem0"] == "baselines/large-memories-test"
    assert {own.users for own in standings} == {2}
    assert {own.memory for own in permem_gen.compare("baselines").standings} == set(folders)
    assert {own.folder for own in permem_gen.compare("baselines/raw-test").standings} == {"baselines/raw-test"}


def test_a_budget_that_no_baseline_has_is_pointed_out():
    shutil.copytree(ROOT / "outputs/baselines/large-memories-test", "mine")
    assert not any("No baseline" in note for note in permem_gen.compare("mine", "baselines").notes)
    for path in Path("mine").iterdir():
        path.write_text(re.sub(r'("token_budget": ?)1000', r"\g<1>1001", path.read_text()))
    assert "No baseline has a budget of 1,001 tokens" in permem_gen.compare("mine", "baselines").notes[0]


def test_results_that_no_baseline_is_like_get_the_command_that_gives_some(small_bench):
    evaluate(small_bench)
    refused = cli("compare", "out", "baselines")
    assert refused.exit_code == 2 and "--split test" in refused.stderr
    with pytest.raises(permem_gen.InputError, match="scored on 'reference'"):
        permem_gen.write_report(small_bench, "report.html", results="baselines")
    Path("out").rename("baselines")  # a user's own results under that name come first
    assert {own.folder for own in permem_gen.compare("baselines").standings} == {"baselines"}


def test_the_baselines_are_whole_and_name_no_local_path():
    assert len(baseline_folders()) > 8
    for folder in [*baseline_folders(), *(ROOT / "outputs/studies").glob("*/")]:
        summary = (folder / "results.json").read_text()
        assert not json.loads(summary)["failures"] and '"/' not in summary and ":/" not in summary, folder


def test_the_tables_of_results_are_what_the_baselines_give():
    subprocess.run([sys.executable, ROOT / "scripts/write_results.py", "."], check=True)
    for page in ["README.md", "docs/results.md"]:
        assert Path(Path(page).name).read_bytes() == (ROOT / page).read_bytes(), "Run scripts/write_results.py"
