"""No work is lost, no stale reply is used, and no cap is passed."""

import json
import resource
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import COST_OF_A_CALL, PRICE, cli, data_of, edit_prompt, start

import permem_gen


@pytest.mark.parametrize(
    "ending",
    [
        signal.SIGKILL,
        pytest.param(signal.SIGINT, marks=pytest.mark.heavy),
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
    ],
)
def test_a_run_ended_three_times_gives_the_same_data_and_repays_only_calls_in_flight(job, provider, ending):
    flags = ("--users", 2, "--variant", "dynamic", "--concurrency", 4)
    provider.latency = 0.01
    for calls in (15, 90, 200):
        process = start(*job.arguments(*flags), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        provider.wait_for(calls)
        process.send_signal(ending)
        _, stderr = process.communicate()
        assert "Traceback" not in stderr
        assert process.returncode == (-ending if ending == signal.SIGKILL else 3)
    provider.latency = 0
    job(*flags)
    assert sum(bool(call.repeat) for call in provider.calls) <= 3 * 4
    job(*flags, out="unbroken")
    assert data_of("run") == data_of("unbroken")


@pytest.mark.parametrize("room", [500, 20_000, 300_000])
def test_a_full_disk_loses_nothing(job, provider, room):
    arguments = job.arguments("--concurrency", 4)
    process = start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    _, stderr = process.communicate()
    assert process.returncode == 1
    assert "room" in stderr
    assert "Traceback" not in stderr
    job()
    assert sum(call.repeat for call in provider.calls) <= 4
    job(out="unbroken")
    assert data_of("run") == data_of("unbroken")


def test_rerunning_a_finished_run_makes_no_call_whatever_the_endpoint(job, provider):
    job()
    calls, data = len(provider.calls), data_of("run")
    job("--concurrency", 3, "--api-base", provider.url + "/elsewhere")
    assert (len(provider.calls), data_of("run")) == (calls, data)


def test_deleted_data_is_made_again_from_the_journal(job, provider):
    job()
    calls, data = len(provider.calls), data_of("run")
    next(Path("run").glob("users/*/sessions.jsonl")).unlink()
    job()
    assert (len(provider.calls), data_of("run")) == (calls, data)


@pytest.mark.parametrize(
    ("top", "flags", "named"),
    [
        ("temperature = 0.2", [], "temperature was unset, and is now 0.2"),
        ("", ["--seed", 5], "seed was 0, and is now 5"),
        ("", ["--model", "openai/other"], "model was openai/scripted, and is now openai/other"),
        ("", ["--variant", "dynamic"], "variant was static"),
        ("", ["--language", "Welsh"], "language was English"),
        (lambda: edit_prompt("dialogues/agent"), [], "prompt dialogues/agent changed"),
    ],
)
def test_changed_settings_never_mix_with_or_overwrite_finished_data(job, provider, top, flags, named):
    job()
    calls, data, manifest = len(provider.calls), data_of("run"), Path("run/manifest.json").read_bytes()
    job.configure(top() if callable(top) else top)
    assert named in job("--users", 2, *flags, status=2).stderr
    assert (len(provider.calls), data_of("run"), Path("run/manifest.json").read_bytes()) == (calls, data, manifest)


def test_changed_settings_never_get_stale_replies(job):
    job.configure("max_tokens = 20", PRICE)
    job("--max-cost", 0.05, status=3)
    assert permem_gen.status("run").usage[0].good_replies
    job.configure("temperature = 0.2")
    assert "No saved data depends on them" in job().stderr
    job(out="fresh")
    assert data_of("run") == data_of("fresh")


def test_a_later_stages_prompt_can_change_after_reading_the_plans(job, provider):
    job("--until", "timeline")
    job.configure(edit_prompt("dialogues/agent"))
    job()
    assert all("Be terse." in call.text for call in provider.calls if call.is_agent)
    assert not any(call.repeat for call in provider.calls)


def test_changed_personas_are_refused(job):
    Path("people.csv").write_text("id,persona\nann,A baker\n")
    job("--personas", "people.csv")
    Path("people.csv").write_text("id,persona\nann,A banker\n")
    assert "holds the user ann" in job("--personas", "people.csv", status=2).stderr


def test_more_users_keep_those_there_and_fewer_delete_none(job, provider):
    job()
    job("--users", 3)
    assert not any(call.repeat for call in provider.calls)
    assert "--users 3 or more" in job("--users", 2, status=2).stderr
    job("--users", 3, out="at_once")
    assert data_of("run") == data_of("at_once")


def test_the_cap_holds_across_attempts_and_a_higher_one_resumes(job, provider):
    job.configure("max_tokens = 20", PRICE)
    for cap in (0.2, 0.2, 0.5):
        assert "higher --max-cost" in job("--max-cost", cap, status=3).stderr
        assert cap - 0.04 < len(provider.calls) * COST_OF_A_CALL <= cap
    job("--max-cost", 50)
    assert not any(call.repeat for call in provider.calls)
    usage = permem_gen.status("run").usage
    assert sum(row.cost for row in usage) == pytest.approx(len(provider.calls) * COST_OF_A_CALL)
    assert sum(row.cached_tokens for row in usage) == 40 * len(provider.calls)


def test_calls_cut_off_by_a_kill_still_count_against_the_cap(job, provider):
    job.configure("max_tokens = 20", PRICE)
    provider.latency = 0.05
    for calls in (12, 25):
        process = start(*job.arguments("--max-cost", 0.6))
        provider.wait_for(calls)
        process.kill()
        process.communicate()
    assert sum(row.unanswered_cost for row in permem_gen.status("run").usage) > 0
    job("--max-cost", 0.6, status=3)
    assert len(provider.calls) * COST_OF_A_CALL <= 0.6


def test_a_second_process_on_one_folder_is_refused(job, provider):
    provider.latency = 0.3
    first = start(*job.arguments())
    provider.wait_for(1)
    assert "Another permem-gen process" in job(status=2).stderr
    assert json.loads(cli("status", "run", "--json").stdout)["state"] == "running"
    provider.latency = 0
    first.communicate()
    assert first.returncode == 0


def test_four_times_the_sessions_take_about_four_times_the_calls_and_disk(provider):
    sizes = []
    for sessions in (30, 120):
        provider.calls.clear()
        settings = {"plan": {"before_shift": {"sessions": sessions}}, "dialogue": {"exchanges": 4}, "users": 1}
        permem_gen.generate(f"run{sessions}", model="openai/m", api_base=provider.url, progress=False, **settings)
        disk = sum(path.stat().st_size for path in Path(f"run{sessions}").rglob("*") if path.is_file())
        sizes.append((len(provider.calls), disk))
    assert all(2.8 < large / small < 4.6 for small, large in zip(*sizes, strict=True))


def test_a_newer_format_asks_for_an_upgrade(job):
    job()
    with closing(sqlite3.connect("run/journal.sqlite")) as journal:
        journal.execute("PRAGMA user_version = 99")
    assert "Upgrade" in job(status=2).stderr
    manifest = Path("run/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "Upgrade" in cli("stats", "run").stderr
