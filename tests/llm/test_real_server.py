"""Generating and scoring against llama.cpp's own server, with a real small model."""

import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from tenacity import retry, stop_after_delay, wait_fixed

import permem_gen

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server")]


@pytest.fixture
def server():
    from huggingface_hub import snapshot_download

    from permem_gen.llm.local.convert import convert

    checkpoint = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
    )
    convert(Path(checkpoint), Path("small.gguf"), list)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", "small.gguf", "-c", "4096", "-np", "1", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            ask = retry(stop=stop_after_delay(60), wait=wait_fixed(0.2))(urllib.request.urlopen)
            ask(f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def test_llama_cpp_gives_a_valid_benchmark_and_scores(server):
    model = {"model": "openai/small", "api_base": server, "temperature": 0.3, "max_tokens": 600, "progress": False}
    steps = {"high": 1, "medium": 1, "low": 1}
    plan = {"before_shift": {"sessions": 2}, "events_per_project": steps}
    small = {"domains": ["Cooking", "Running"], "plan": plan, "dialogue": {"exchanges": 1, "redos": 0}}
    result = permem_gen.generate("run", preset="demo", until="dialogues", concurrency=1, **small, **model)
    (user,) = permem_gen.load("run")
    assert {session.memory_required for session in user.sessions} == {True, False}
    assert permem_gen.validate("run") == []
    assert all(row.input_tokens > 0 < row.output_tokens for row in result.usage)
    scores = permem_gen.evaluate("run", "scores", gate="greedy", judge="verbatim", concurrency=1, **model)
    assert (scores.failures, sum(row.good_replies for row in scores.usage)) == ([], 2)
