"""Installs the package as a user would, into an empty environment, and uses it away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from benches import ROOT, copy_checkout, rows

import permem_gen


def call(*command):
    # Its own environment keeps bytecode, so that the second install does not compile the dependencies again.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    }
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_installed_from_a_wheel_and_from_a_git_url_it_generates_and_scores_reference(job, tmp_path):
    copy_checkout(Path("repository"))
    git = [
        "git",
        "-C",
        "repository",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "Everything"]):
        call(*git, *step)
    call("uv", "build", "--wheel", "--out-dir", "dist", "repository")
    # The locked versions are in uv's cache. They only bound what the package itself asks for.
    Path("locked.txt").write_text(
        call("uv", "export", "--project", ROOT, "--frozen", "--no-hashes", "--no-emit-project")
    )
    call("uv", "venv", "--python", sys.executable, "env")
    (wheel,) = Path("dist").glob("*.whl")
    for name, source in {"wheel": wheel, "git": f"permem-gen @ git+{(tmp_path / 'repository').as_uri()}"}.items():
        call(
            "uv", "pip", "install", "--python=env", "--constraint=locked.txt", "--reinstall-package=permem-gen", source
        )
        (origin,) = Path("env").glob("lib/*/site-packages/permem_gen-*.dist-info/direct_url.json")
        assert ("vcs_info" in origin.read_text()) == (name == "git")
        call("env/bin/permem-gen", *job.arguments(out=name))
        assert permem_gen.status(name).state == "finished"
        flags = ["--users", 1, "--sessions", 4, "--gate", "oracle", "--judge", "local-1", "--out", f"{name}-scores"]
        call("env/bin/permem-gen", "evaluate", "reference", *flags)
        assert rows("retention", f"{name}-scores")[0]["retention"] > 0.5
