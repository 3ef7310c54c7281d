"""Generating and scoring against Ollama's own server, with a real small model."""

import os
import shutil
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from tenacity import retry, stop_after_delay, wait_fixed

import permem_gen

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not shutil.which("ollama"), reason="needs ollama on the path")]


@pytest.fixture
def ollama(tmp_path):
    """It serves one model as `roomy`, and as `tight` with a context of 256 tokens."""
    from huggingface_hub import snapshot_download

    from permem_gen.llm.local.convert import convert

    files = ["*.json", "model.safetensors"]
    convert(Path(snapshot_download("HuggingFaceTB/SmolLM2-360M-Instruct", allow_patterns=files)), Path("m.gguf"), list)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    own = {"env": os.environ | {"HOME": str(tmp_path), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}}
    with subprocess.Popen(["ollama", "serve"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **own) as server:
        try:
            retry(stop=stop_after_delay(60), wait=wait_fixed(0.2))(urllib.request.urlopen)(f"http://{address}")
            for name, context in {"roomy": 4096, "tight": 256}.items():
                # One thread, as the tests run side by side.
                Path("Modelfile").write_text(f"FROM ./m.gguf\nPARAMETER num_ctx {context}\nPARAMETER num_thread 1")
                subprocess.run(["ollama", "create", name], check=True, capture_output=True, **own)
            yield f"http://{address}/v1"
        finally:
            server.terminate()


@pytest.mark.slow
def test_ollama_gives_a_valid_benchmark_and_its_cut_prompts_stop_a_run(ollama, provider):
    calls = {"api_base": ollama, "temperature": 0, "max_tokens": 500, "concurrency": 1, "progress": False}
    scripted = {"model": "openai/scripted", "api_base": provider.url}  # so small a model passes over most personas
    plan = {"before_shift": {"sessions": 2}, "events_per_project": {"high": 1, "medium": 1, "low": 1}}
    job = {"preset": "demo", "domains": ["Cooking", "Running"], "plan": plan, **calls}
    job |= {"roles": {"profiler": scripted, "judges": [scripted] * 2}, "dialogue": {"exchanges": 1, "reply_words": 20}}

    result = permem_gen.generate("run", model="openai/roomy", **job)
    (user,) = permem_gen.load("run")
    assert {session.memory_required for session in user.sessions} == {True, False}
    assert permem_gen.validate("run") == []
    assert {row.stage for row in result.usage if row.model == "openai/roomy"} == {"skeleton", "dialogues"}
    scores = permem_gen.evaluate("run", "scores", model="openai/roomy", gate="greedy", judge="verbatim", **calls)
    assert (scores.failures, sum(row.good_replies for row in scores.usage)) == ([], 2)

    with pytest.raises(permem_gen.PermemError, match="context size is too small"):
        permem_gen.generate("cut", model="openai/tight", **job)
