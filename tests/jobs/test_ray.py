"""Jobs on Ray give what they give locally."""

import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from benches import ROOT, rows
from conftest import COST_OF_A_CALL, PRICE, cli, data_of, start

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason="needs the extra ray")

pytestmark = pytest.mark.heavy


@pytest.mark.slow
def test_two_nodes_give_the_same_data_though_a_worker_is_killed(job, provider):
    def pause_for_the_kill(call):
        if len(provider.calls) > 60 and not Path("killed").exists():
            Path("kill").touch()
            time.sleep(0.2)

    provider.script = pause_for_the_kill
    flags = ("--users", 4, "--concurrency", 6)
    command = [sys.executable, ROOT / "tests/ray_cluster.py", *map(str, job.arguments(*flags, "--engine", "ray"))]
    result = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr
    assert Path("killed").read_text() == "2"  # the nodes that had a worker
    assert sum(call.repeat for call in provider.calls) <= 6
    provider.script = lambda call: None
    job(*flags, out="local")
    assert data_of("run") == data_of("local")


@pytest.mark.slow
def test_the_cap_holds_across_workers_and_the_run_resumes_locally(job, provider):
    job.configure("max_tokens = 20", PRICE)
    job("--users", 2, "--max-cost", 0.2, status=3)
    process = start(*job.arguments("--users", 2, "--max-cost", 0.6, "--engine", "ray"))
    _, stderr = process.communicate(timeout=400)
    assert (process.returncode, "spending cap" in stderr) == (3, True), stderr
    assert 0.5 < len(provider.calls) * COST_OF_A_CALL <= 0.6
    job("--users", 2)
    assert not any(call.repeat for call in provider.calls)


def test_scoring_runs_on_ray_with_a_plugin_from_a_file(job):
    parts = ["--gate", "greedy", "--memory", f"{ROOT / 'examples/my_memory.py'}:Sentences", "--judge", "verbatim"]
    arguments = ["evaluate", "sample", *parts, "--users", 2, "--sessions", 5, *job.connection]
    process = start(*arguments, "--engine", "ray", "--out", "out")
    _, stderr = process.communicate(timeout=400)
    assert process.returncode == 0, stderr
    cli(*arguments, "--out", "local")
    assert (rows("decisions"), rows("retention")) == (rows("decisions", "local"), rows("retention", "local"))
