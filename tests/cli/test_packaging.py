"""Builds the sdist, and the wheel from it, and runs the wheel's contents away from the checkout."""

import os
import re
import subprocess
import sys
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

from benches import copy_checkout
from hatchling.build import build_sdist, build_wheel

import permem_gen

PRIVATE = (".env", "prompts/.env", "outputs/run/manifest.json", "run/users/ann/user.json", "docs/journal.sqlite")


def test_the_wheel_runs_the_main_job_and_the_sdist_holds_nothing_private(job, tmp_path, monkeypatch):
    checkout = tmp_path / "checkout"
    copy_checkout(checkout)
    for name in PRIVATE:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text("private")

    monkeypatch.chdir(checkout)
    with tarfile.open(tmp_path / build_sdist(str(tmp_path))) as sdist:
        sdist.extractall(tmp_path / "sdist", filter="data")
    (unpacked,) = (tmp_path / "sdist").iterdir()
    assert not [name for name in PRIVATE if (unpacked / name).exists()]
    monkeypatch.chdir(unpacked)
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        wheel.extractall(tmp_path / "site")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert Path(run("-c", "import permem_gen; print(permem_gen.__file__)").strip()).is_relative_to(tmp_path / "site")
    run("-m", "permem_gen", *job.arguments())
    run("-m", "permem_gen", "export", "run", "--format", "parquet", "--out", "release")
    run("-m", "permem_gen", "compare", "baselines")
    run("-m", "permem_gen", "evaluate", "sample", "--judge", "verbatim", "--users", "1", "--out", "results")
    run("-m", "permem_gen", "validate", "reference")


def test_no_two_classes_share_a_name_and_no_mock_is_imported():
    sources = [path.read_text() for path in Path(permem_gen.__file__).parent.rglob("*.py")]
    names = Counter(name for source in sources for name in re.findall(r"(?m)^class (\w+)", source))
    assert [name for name, count in names.items() if count > 1] == []
    assert not any("unittest" in source for source in sources)
