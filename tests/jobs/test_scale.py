"""Estimates, reuse, and keeping within a provider's limits."""

import json
import time
from itertools import pairwise
from pathlib import Path

import pytest
from conftest import PRICE, cli, data_of, edit_prompt
from provider import error

import permem_gen


def estimate(result):
    lines = json.loads(result.stdout)["lines"]
    return {line["stage"]: line for line in lines}, sum(line["calls"]["expected"] for line in lines)


@pytest.mark.heavy
def test_a_dry_run_calls_nothing_writes_nothing_and_comes_close(job, provider):
    flags = ("--users", 12, "--variant", "dynamic")
    _, calls = estimate(job(*flags, "--dry-run", "--json"))
    assert (provider.calls, Path("run").exists()) == ([], False)
    job(*flags)
    assert calls == pytest.approx(len(provider.calls), rel=0.15)
    assert "No call is needed" in job(*flags, "--dry-run").stdout


def test_a_dry_run_needs_no_key_and_prices_from_the_table():
    flags = ["--out", "run", "--preset", "demo", "--model", "anthropic/claude-sonnet-4-5", "--dry-run"]
    line = estimate(cli("generate", *flags, "--json"))[0]["dialogues"]
    tokens = line["input_tokens"]["expected"], line["output_tokens"]["expected"]
    assert line["cost"]["expected"] == pytest.approx((3 * tokens[0] + 15 * tokens[1]) / 1e6, rel=0.01)
    assert line["cost"]["low"] < line["cost"]["expected"] < line["cost"]["high"]
    assert "Still to do: about" in cli("generate", *flags).stdout


def test_on_a_started_run_the_estimate_is_of_what_is_left_at_the_sizes_observed(job, provider):
    job.configure("max_tokens = 20", PRICE)
    job("--max-cost", 0.5, status=3)
    made, before = len(provider.calls), Path("run/journal.sqlite").read_bytes()
    lines, calls = estimate(job("--dry-run", "--json"))
    assert Path("run/journal.sqlite").read_bytes() == before
    job()
    assert calls == len(provider.calls) - made
    assert lines["dialogues"]["observed"]
    assert lines["dialogues"]["input_tokens"]["expected"] == 100 * lines["dialogues"]["calls"]["expected"]


def test_scoring_jobs_have_a_dry_run_too(job, provider):
    arguments = ["gate", "sample", "--gate", "context", "--users", 2, "--sessions", 6, "--out", "out", *job.connection]
    _, calls = estimate(cli(*arguments, "--dry-run", "--json"))
    assert provider.calls == []
    cli(*arguments)
    assert calls == len(provider.calls) > 0


def test_a_new_version_pays_only_for_what_an_edit_affects(job, provider):
    job(out="old")
    old, made = data_of("old"), len(provider.calls)
    job.configure(edit_prompt("dialogues/agent"))
    assert "Still to do: about" in job("--from", "old").stderr
    assert not any(call.repeat for call in provider.calls[made:])
    assert {row.stage for row in permem_gen.status("run").usage} <= {"dialogues", "grounding", "quality"}
    job(out="fresh")
    assert (data_of("run"), data_of("old")) == (data_of("fresh"), old)


def test_named_sessions_are_redone_and_stay_redone(job):
    job(out="old")
    (old,) = permem_gen.load("old")
    job("--from", "old", "--redo", f"{old.id}:3")
    (new,) = permem_gen.load("run")
    assert [a.session_id for a, b in zip(old.sessions, new.sessions, strict=True) if a != b] == [3]
    job("--from", "run", out="third")
    assert (data_of("third"), permem_gen.status("third").usage) == (data_of("run"), [])
    assert "no session" in job("--from", "old", "--redo", f"{old.id}:99", out="bad", status=2).stderr


def test_concurrency_settles_near_what_the_provider_takes_and_recovers(job, provider):
    refused, late = [], []

    def script(call):
        limited = len(provider.calls) < 350
        if limited and provider.in_flight > 5:
            refused.append(call)
            return error(429, "rate_limit_exceeded", retry_after="0.05")
        late.extend([provider.in_flight] * (not limited))
        time.sleep(0.04)
        return None

    provider.script = script
    job("--users", 16, "--concurrency", 64)
    assert 0 < len(refused) < 0.2 * 350
    assert max(late) > 10


@pytest.mark.parametrize("limit", ["requests_per_minute = 600", "tokens_per_minute = 66000"])
def test_limits_a_minute_are_kept(job, provider, limit):
    times = []
    provider.script = lambda call: times.append(time.monotonic())
    job.configure(limit)
    job("--until", "profile")
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert sum(gaps) / len(gaps) > 0.08  # either limit allows one call of 110 tokens in 0.1 s
