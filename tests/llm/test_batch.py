"""Jobs in waves: through a batch API, and through files."""

import itertools
import json
import time
from pathlib import Path

import pytest
from batch_server import BatchProvider, output_line
from benches import rows
from conftest import Job, cli, data_of, start
from provider import error

import permem_gen

PRICE = '[prices."openai/scripted"]\ninput = 2\noutput = 1000\n'
PLANS = ("--until", "skeleton")


@pytest.fixture
def api():
    with BatchProvider() as server:
        yield server


@pytest.fixture
def batched(api, isolated):
    job = Job(api)
    job.connection.append("--batch")
    return job


def cost(run):
    return sum(row.cost + row.unanswered_cost for row in permem_gen.status(run).usage)


def test_batches_give_the_same_data_at_half_the_price_in_the_waves_foretold(job, provider, batched, api):
    job.configure(tables=PRICE)
    job("--users", 3, out="direct")
    waves = json.loads(batched("--users", 3, "--dry-run", "--json").stdout)["waves"]
    batched("--users", 3)
    assert data_of("run") == data_of("direct")
    assert cost("run") == pytest.approx(cost("direct") / 2)
    assert len(api.calls) == len(provider.calls) > 8 * len(api.batches)
    assert abs(waves - len(api.batches)) <= 4


def test_a_kill_while_waiting_submits_and_counts_nothing_twice(job, batched, api):
    job.configure(tables=PRICE)
    api.held = True
    process = start(*batched.arguments(*PLANS))
    while not api.batches:
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    process.communicate()
    api.held = False
    batched(*PLANS)
    job(*PLANS, out="direct")
    assert not any(call.repeat for call in api.calls)
    assert {batch["status"] for batch in api.batches.values()} == {"completed"}
    assert (data_of("run"), cost("run")) == (data_of("direct"), pytest.approx(cost("direct") / 2))


def test_a_submission_whose_answer_is_lost_is_found_and_not_repeated(batched, api):
    api.on_create = lambda: len(api.batches) > 1
    batched("--until", "profile")
    files = [batch["input_file_id"] for batch in api.batches.values()]
    assert len(files) == len(set(files)) == 2


def test_expired_batches_and_failed_lines_go_into_the_next_wave(job, batched, api):
    api.ending = lambda batch, lines: ("expired", lines[::2]) if len(api.batches) < 4 else ("completed", lines)
    tries = itertools.count()
    api.script = lambda call: error(500, "server_error") if not call.repeat and next(tries) % 4 == 0 else None
    batched(*PLANS)
    job(*PLANS, out="direct")
    assert data_of("run") == data_of("direct")


def test_a_wave_is_split_at_the_limits_and_when_the_queue_is_full(batched, api, monkeypatch):
    def ending(batch, lines):
        if len(lines) <= 2:
            return "completed", lines
        batch["errors"] = {"data": [{"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}]}
        return "failed", []

    monkeypatch.setattr("permem_gen.llm.batch.waves.MOST_LINES", 4)
    api.ending = ending
    batched("--users", 3, "--until", "profile")
    assert max(len(api.files[batch["input_file_id"]]) for batch in api.batches.values()) == 4
    assert not any(call.repeat for call in api.calls)


def test_a_refused_batch_stops_the_job_and_the_rerun_resubmits(batched, api):
    api.ending = lambda batch, lines: ("failed", [])
    assert "refused batch" in batched("--until", "profile", status=1).stderr
    api.ending = lambda batch, lines: ("completed", lines)
    batched("--until", "profile")


def test_lines_that_stopped_the_job_are_sent_again_by_the_rerun(batched, api):
    api.script = lambda call: error(429, "insufficient_quota")
    assert "quota is used up" in batched("--until", "profile", status=1).stderr
    api.script = lambda call: None
    batched("--until", "profile")


def test_a_wave_that_is_out_is_not_paid_for_again_without_the_flag(job, provider):
    job("--batch-files", "waves", status=3)
    assert "paid for twice" in job(status=2).stderr
    assert provider.calls == []


def test_the_cap_holds_in_waves(batched, api):
    batched.configure("max_tokens = 20", PRICE)
    batched("--max-cost", 0.04, status=3)
    assert 0.025 < len(api.calls) * (100 * 2 + 10 * 1000) / 2e6 <= 0.04


def test_waves_go_through_files_even_when_a_reply_needs_repair(job, provider):
    provider.script = lambda call: (
        "No." if "voice" in call.schema["properties"] and "cannot be" not in call.text else None
    )
    job(*PLANS, out="direct")
    calls = len(provider.calls)
    for _ in range(20):
        result = cli(*job.arguments(*PLANS, "--batch-files", "waves"))
        if result.exit_code == 0:
            break
        assert (result.exit_code, "vllm run-batch -i" in result.stderr) == (3, True)
        source = max(Path("waves").glob("*.in.jsonl"))
        lines = [output_line(provider, json.loads(line)) for line in source.read_text().splitlines()]
        Path(str(source).replace(".in.", ".out.")).write_text("\n".join(map(json.dumps, reversed(lines))))
    assert (data_of("run"), len(provider.calls)) == (data_of("direct"), 2 * calls)
    assert "another job's waves" in job("--batch-files", "waves", out="other", status=2).stderr


def test_gates_run_in_waves_too(job, batched):
    for out, connection in (("direct", job.connection), ("out", batched.connection)):
        assert cli("gate", "sample", "--gate", "greedy", "--sessions", 2, "--out", out, *connection).exit_code == 0
    assert rows("decisions") == rows("decisions", "direct")


def test_a_model_without_a_batch_api_is_refused(job):
    assert "no OpenAI-style batch API" in job("--batch", "--model", "local/smollm2-360m", status=2).stderr
