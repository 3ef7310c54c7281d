"""The tutorial and the how-to pages work when they are followed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from benches import rows
from following import DOCS, blocks, follow

import permem_gen


@pytest.fixture
def hosted(provider):
    """The scripted server stands in for the pages' hosted model."""
    return lambda words: [*words, "--api-base", provider.url] if words[1] in ("generate", "evaluate") else words


@pytest.mark.heavy
@pytest.mark.parametrize("cut", [["--sessions", "2"], pytest.param([], marks=pytest.mark.slow)], ids=["cut", "whole"])
def test_the_tutorial(cut):
    """The judge takes minutes over whole histories, so CI gives it only their start."""
    follow("tutorial.md", lambda words: words + cut if words[1] == "evaluate" else words)
    scores = rows("retention", "outputs/tutorial")
    assert [row["gate"] for row in scores] == ["universal", "oracle", "mine"] * 2
    assert scores[0]["retention"] > 0 and Path("outputs/report.html").stat().st_size > 100_000


@pytest.mark.slow
def test_generating_for_your_own_users(hosted):
    follow("how-to/own-users.md", lambda words: [word for word in hosted(words) if word != "--strict"])  # it is filler
    assert [user[3:] for user in permem_gen.load("outputs/mine").user_ids] == ["-a", "-b"] * 2


@pytest.mark.slow
def test_running_on_a_local_server(provider):
    follow(
        "how-to/local-server.md",
        lambda w: [*w, "--api-base", provider.url] if "--out" in w else w if "show" in w else None,
    )
    assert len(rows("decisions", "outputs/greedy")) == 10 and permem_gen.status("outputs/trial").state == "finished"


@pytest.mark.slow
def test_scoring_a_memory_library(hosted):
    printed = follow("how-to/memory-library.md", hosted)
    mine, raw = permem_gen.Results.load("outputs/library").retention
    assert 0 < mine.retention.value == raw.retention.value < 1
    assert permem_gen.Results.load("outputs/notes").usage[0].calls == 16 and "notes.py:Notes" in printed[-1]


@pytest.mark.slow
def test_publishing_a_release_up_to_the_upload():
    def adapt(words):
        if words[0] == "mlcroissant":
            subprocess.run([Path(sys.executable).with_name(words[0]), *words[1:]], check=True)
            return None
        needs_the_hub = "hf://" in words[2] or (words[1] == "publish" and "--dry-run" not in words)
        return None if needs_the_hub else ["sample" if word == "outputs/mine" else word for word in words]

    assert "croissant.json" in follow("how-to/publish.md", adapt)[-1]


FAKE_VLLM = """
import json, sys
from pathlib import Path
from provider import Call, completion

source, target = (Path(sys.argv[sys.argv.index(flag) + 1]) for flag in ("-i", "-o"))
with target.open("w") as file:
    for line in map(json.loads, source.read_text().splitlines()):
        response = {"status_code": 200, "body": completion(Call(line["body"], {}, 0).answer()).body}
        print(json.dumps({"custom_id": line["custom_id"], "response": response}), file=file)
"""


@pytest.mark.slow
def test_the_loop_that_answers_batch_files_ends_with_the_run():
    *_, (_, _, loop) = blocks(DOCS / "how-to/large-batch.md")
    Path("vllm.py").write_text(FAKE_VLLM)
    script = 'vllm() { python vllm.py "$@"; }\n' + loop.replace(
        "--batch-files", "--users 1 --until profile --batch-files"
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path, "PYTHONPATH": str(DOCS.parent / "tests")}, check=True
    )
    assert permem_gen.status("outputs/cluster").users_by_stage == {"profile": 1}


def test_using_the_selective_memory_in_an_application():
    remembered, gated = follow("how-to/selective-memory.md")
    assert "$12,000" in remembered and "$8,000" not in remembered and "Essential." in remembered
    assert "Store it." in gated
