"""What a job has stored is whole, and belongs to the same job."""

import asyncio
import json
import threading
import time
from pathlib import Path

import pytest
from benches import evaluate, train, weights_of
from conftest import cli, data_of

import permem_gen
from permem_gen.generation.stages import first_to_read
from permem_gen.jobs.loop import run_to_end
from permem_gen.jobs.sameness import Identity, changes, recorded
from permem_gen.llm.settings import CallSettings
from permem_gen.llm.waiting import all_waiting

CUTS = {
    "at a line's end": lambda data: b"".join(data.splitlines(keepends=True)[:-2]),
    "within the last line": lambda data: data[:-20],
    "emptied": lambda data: b"",
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("name", ["sessions.jsonl", "ratings.jsonl"])
def test_a_cut_file_of_a_run_is_named_by_every_command_and_made_again(job, provider, name, cut):
    job()
    whole, calls = data_of("run"), len(provider.calls)
    path = next(Path("run").glob(f"users/*/{name}"))
    path.write_bytes(CUTS[cut](path.read_bytes()))
    status = cli("status", "run").stdout
    assert ("unfinished" in status, f"{name} is cut short" in status) == (True, True)
    writers = [["evaluate"], ["gate"], ["export", "--format", "parquet"], ["report"]]
    for command in [["stats"], ["validate"], ["audit"], ["show"], *([*own, "--out", "o.html"] for own in writers)]:
        result = cli(command[0], "run", *command[1:])
        assert (result.exit_code, f"{name} is cut short" in result.stderr) == (2, True)
    job()
    assert (data_of("run"), len(provider.calls)) == (whole, calls)


@pytest.mark.parametrize("name", ["facts.jsonl", "decisions.jsonl", "retention.jsonl"])
def test_a_cut_file_of_results_is_named(name):
    evaluate("sample", users=1, sessions=8, budget=[3, 4, 5])
    path = Path("out", name)
    path.write_bytes(CUTS["at a line's end"](path.read_bytes()))
    result = cli("report", "sample", "--results", "out", "--out", "report.html")
    assert (result.exit_code, f"{name} is missing or cut short" in result.stderr) == (2, True)


@pytest.mark.parametrize(("method", "file"), [("amac", "models/fold-1/weights.json"), ("recurrence", "weights.json")])
def test_cut_weights_are_trained_again(method, file):
    arguments = {"users": 2, "sessions": 8, "progress": False}
    first, path = permem_gen.train(method, "sample", "trained", **arguments), Path("trained", file)
    whole, others = path.read_bytes(), weights_of("trained")
    path.write_bytes(whole[:100])
    assert permem_gen.train(method, "sample", "trained", **arguments) == first
    assert (path.read_bytes(), weights_of("trained")) == (whole, others)


def test_a_setting_that_nobody_classified_counts_as_a_change():
    class Later(CallSettings):
        novelty: int = 1

    def changed(old, new):
        return list(changes(Identity(recorded(old), {}, {}), Identity(recorded(new), {}, {}), recorded(Later())))

    assert changed(Later(), Later(novelty=2, concurrency=3)) == ["novelty"]
    assert changed(CallSettings(), Later()) == []  # the older release behaved as the default does
    assert changed(CallSettings(), Later(novelty=2)) == ["novelty"]
    assert first_to_read("novelty") == "profile"


def test_a_run_keeps_the_prompts_that_it_began_with(job, provider):
    path = Path("mine/dialogues/agent.jinja")
    path.parent.mkdir(parents=True)
    path.write_text("{% block user %}As it began: {{ message }}{% endblock %}")
    job("--prompts", "mine", "--until", "profile")
    job()
    assert any(call.text.startswith("As it began") for call in provider.calls)
    assert not any(call.is_agent for call in provider.calls)


def test_python_takes_a_benchmarks_name_and_dry_runs_as_the_command_line_does(job):
    assert permem_gen.validate("sample") == []
    assert permem_gen.stats("sample").users == 8
    assert permem_gen.audit("sample").failed == []
    model = {"model": "openai/any", "dry_run": True}
    estimate = permem_gen.gate("sample", "out", gate="greedy", users=2, sessions=5, **model)
    assert [(line.stage, line.calls.expected) for line in estimate.lines] == [("gate", 10)]
    assert permem_gen.evaluate("sample", "out", dry_run=True).lines == []
    assert permem_gen.generate("out", preset="demo", **model).lines
    assert not Path("out").exists()


def test_a_dry_run_of_training_counts_the_calls_that_training_then_makes(provider):
    flags = ["--users", 2, "--sessions", 4, "--model", "openai/scripted", "--api-base", provider.url]
    (line,) = json.loads(cli("train", "amac", "sample", "--out", "trained", *flags, "--dry-run", "--json").stdout)[
        "lines"
    ]
    assert (provider.calls, Path("trained").exists()) == ([], False)
    assert cli("train", "amac", "sample", "--out", "trained", *flags).exit_code == 0
    assert line["calls"]["expected"] == len(provider.calls) > 0
    assert train("amac", out="other", dry_run=True).lines == []


def test_a_wave_closes_when_every_task_waits_however_busy_the_process_is():
    stop, events = threading.Event(), []

    def spin():
        while not stop.is_set():
            pass

    async def prepare_a_call():
        await asyncio.to_thread(time.sleep, 0.3)
        events.append("ready")

    async def wave():
        task = asyncio.create_task(prepare_a_call())
        await asyncio.wait_for(all_waiting(), 30)
        events.append("closed")
        await task

    threading.Thread(target=spin, daemon=True).start()
    try:
        run_to_end(wave())
    finally:
        stop.set()
    assert events == ["ready", "closed"]
