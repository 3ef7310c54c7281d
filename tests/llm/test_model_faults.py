"""Faults of models and providers, over both transports."""

import itertools
import json
import os
import socket
import time
from pathlib import Path

import pytest
from conftest import cli, data_of, start
from provider import HANG_UP, Response, completion, error

import permem_gen

KEY = "made-up-Key-0123456789abcdef"


@pytest.fixture
def run(either_transport):
    return either_transport


def first_tries(fault, every=1):
    """Meet the first try of some requests with a fault."""
    count = itertools.count()
    return lambda call: fault if not call.repeat and next(count) % every == 0 else None


def failures():
    return [failure for own in permem_gen.status("run").failures.values() for failure in own]


@pytest.mark.parametrize(
    "fault",
    [completion(None), completion(" "), completion('{"dom', "length"), error(500, "server_error"), HANG_UP],
    ids=["null", "empty", "cut off", "500", "hung up"],
)
def test_a_passing_fault_is_retried_and_leaves_no_trace_in_the_data(run, provider, fault):
    provider.script = first_tries(fault, every=25)
    run()
    retried = sum(call.repeat for call in provider.calls)
    assert retried == sum(row.calls - row.good_replies for row in permem_gen.status("run").usage) > 0
    provider.script = lambda call: None
    run(out="clean")
    assert data_of("run") == data_of("clean")


@pytest.mark.parametrize("fault", [completion("So, as I was", "length"), completion(None)], ids=["cut off", "empty"])
def test_a_lasting_token_limit_is_named_and_raising_it_keeps_good_replies(run, provider, fault):
    provider.script = lambda call: fault if call.is_agent and call.body["max_tokens"] < 99 else None
    run.configure("max_tokens = 50")
    assert "token limit (max_tokens = 50)" in run(status=3).stderr
    before = len(provider.calls)
    run.configure("max_tokens = 500")
    run()
    assert all(call.is_agent for call in provider.calls[before:] if call.repeat)
    assert b"as I was" not in b"".join(data_of("run").values())


def test_a_model_that_keeps_failing_is_not_paid_for_every_session(job, provider):
    provider.script = lambda call: completion("", "length") if call.is_user else None
    assert "in a row failed" in job("--users", 20, "--concurrency", 2, status=3).stderr
    assert sum(call.is_user for call in provider.calls) < 200


def tool_call(text):
    call = {"id": "1", "type": "function", "function": {"name": "reply", "arguments": text}}
    return completion(None, "tool_calls", tool_calls=[call])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"```json\n{text}\n```",
        lambda text: f'Sure! For {{"an": "example"}} like {{this}}:\n{text}\nHope that helps {{:',
        lambda text: f"<think>Perhaps {text.replace('true', 'false')}?</think>\n{text}",
        lambda text: f'{{"input": {text}}}',
        lambda text: json.dumps({"name": "reply", "arguments": text}),
        tool_call,
    ],
    ids=["fence", "prose", "think", "one key", "written tool call", "tool call"],
)
def test_wrapped_json_is_parsed_without_a_second_call(run, provider, wrap):
    run("--until", "timeline", out="clean")
    calls = len(provider.calls)
    provider.script = lambda call: wrap(call.answer())
    run("--until", "timeline")
    assert (data_of("run"), len(provider.calls)) == (data_of("clean"), 2 * calls)


def test_reasoning_and_role_labels_stay_out_of_dialogues(job, provider):
    job(out="clean")
    template = "<think>Hmm.</think>\n**User:** {}\nAssistant: And I reply."
    provider.script = lambda call: template.format(call.answer()) if call.is_user else None
    job()
    assert data_of("run") == data_of("clean")


@pytest.mark.parametrize("broken", ["\ud83d", "\\ud83d", "\\u12"], ids=["raw", "escaped", "broken escape"])
def test_broken_unicode_never_reaches_a_file(run, provider, broken):
    def script(call):
        if "cannot be used" in call.text:
            return None
        return call.answer().replace('": "', f'": "{broken} ', 1) if call.schema else f"caf\ud83dé {call.answer()}"

    provider.script = script
    run()
    text = b"".join(data_of("run").values()).decode()
    assert "café" in text
    assert "ud83d" not in text


@pytest.mark.parametrize("verdict", ["no", "false", 0, None])
def test_a_verdict_that_is_no_boolean_is_a_failure_and_never_a_no(run, provider, verdict):
    def script(call):
        return (
            call.answer().replace('"verdict": true', f'"verdict": {json.dumps(verdict)}') if call.is_grounding else None
        )

    provider.script = script
    run(status=3)
    (user,) = permem_gen.load("run")
    assert {session.memory_required for session in user.sessions} == {False}
    assert permem_gen.status("run").ungrounded_facts == 0
    assert all(f.kind == "invalid_reply" and "verdict" in f.message for f in failures())
    assert sum(call.is_grounding for call in provider.calls) == 6 * len(failures()) > 0


def test_a_failed_quality_judge_is_left_out_of_the_pass_rate(job, provider):
    provider.script = lambda call: "Fine, I guess." if call.text.startswith("You rate a generated profile") else None
    job(status=3)
    quality = permem_gen.status("run").quality
    assert (quality.failed_ratings, [item.item for item in quality.items]) == (1, ["skeleton", "dialogue"])


def test_an_invalid_reply_is_shown_back_and_the_repair_is_journalled(job, provider):
    def script(call):
        return '{"voice": 3}' if "voice" in call.schema["properties"] and "cannot be used" not in call.text else None

    provider.script = script
    job("--until", "skeleton")
    (repair,) = [call for call in provider.calls if "cannot be used" in call.text]
    assert "voice: Input should be a valid string" in repair.text
    calls, data = len(provider.calls), data_of("run")
    next(Path("run").glob("users/*/user.json")).unlink()
    job("--until", "skeleton")
    assert (len(provider.calls), data_of("run")) == (calls, data)


@pytest.mark.parametrize(("headers", "least_wait"), [({"retry_after": "1.2"}, 1.2), ({}, 0.2)])
def test_a_rate_limit_is_waited_out_by_one_retry_layer(run, provider, headers, least_wait):
    times = []

    def script(call):
        if "voice" in call.schema["properties"]:
            times.append(time.monotonic())
            return None if call.repeat else error(429, "rate_limit_exceeded", **headers)
        return None

    provider.script = script
    run("--until", "skeleton")
    assert len(times) == 2
    assert times[1] - times[0] >= least_wait
    assert sum(row.calls for row in permem_gen.status("run").usage) == len(provider.calls)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(401, "invalid_api_key"), "API key was refused"),
        (error(404, "model_not_found"), "unknown model"),
        (error(429, "insufficient_quota"), "quota is used up"),
    ],
)
def test_a_fatal_refusal_stops_the_run_and_the_rerun_resumes(run, provider, fault, cause):
    provider.script = lambda call: fault if len(provider.calls) > 30 else None
    assert cause in run("--concurrency", 4, status=1).stderr
    assert len(provider.calls) <= 30 + 8
    provider.script = lambda call: None
    run()
    assert sum(call.repeat for call in provider.calls) <= 8 + 4
    run(out="clean")
    assert data_of("run") == data_of("clean")


def test_a_mistyped_model_can_be_corrected_in_the_same_folder(job, provider):
    provider.script = lambda call: error(404, "model_not_found") if call.body["model"] == "typo" else None
    job("--model", "openai/typo", status=1)
    job()


def test_a_dead_endpoint_stops_the_run_with_its_cause_and_costs_nothing(run):
    run.configure("retries = 1", '[prices."openai/scripted"]\ninput = 1\noutput = 1')
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        os.environ["OPENAI_BASE_URL"] = address = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        result = run(*["--api-base", address] * ("--api-base" in run.connection), status=1)
    assert "Check --api-base" in result.stderr
    assert [row.cost for row in permem_gen.status("run").usage] == [0]
    assert permem_gen.status("run").usage[0].unanswered_cost < 0.011  # at most a twin that the stop cut off


def test_a_session_that_is_always_rejected_does_not_stop_the_rerun(job, provider):
    job(out="clean")
    opening = next(iter(permem_gen.load("clean"))).sessions[0].dialogue[0].content
    provider.script = lambda call: error(400, "invalid_prompt") if call.is_agent and opening in call.text else None
    job(status=3)
    job(status=3)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (error(400, "content_policy_violation"), "content_filter"),
        (completion(None, "content_filter"), "content_filter"),
        (error(400, "invalid_request", "This model's maximum context length is 8192 tokens"), "context_overflow"),
    ],
)
def test_one_refused_session_is_recorded_and_the_others_finish(run, provider, fault, kind):
    run(out="clean")
    (clean,) = permem_gen.load("clean")
    doomed = next(session for session in clean.sessions if session.gt_memory)
    provider.script = lambda call: fault if call.is_user and doomed.event_description in call.text else None
    run(status=3)
    assert [(f.session_id, f.kind) for f in failures()] == [(doomed.session_id, kind)]
    assert len(next(iter(permem_gen.load("run"))).sessions) == len(clean.sessions) - 1
    assert cli("validate", "run").exit_code == 3
    assert cli("export", "run", "--format", "permembench", "--out", "export").exit_code == 3
    assert Path("export/excluded.csv").read_text() == f"uuid,session_id\n{clean.id},{doomed.session_id}\n"
    provider.script = lambda call: None
    run()
    assert data_of("run") == data_of("clean")


@pytest.mark.parametrize(
    "status",
    [401, pytest.param(200, marks=pytest.mark.heavy), *(pytest.param(n, marks=pytest.mark.slow) for n in (400, 502))],
)
def test_a_key_that_an_error_page_echoes_is_shown_and_stored_nowhere(run, provider, status):
    def echo(call):
        page = f"<html>Trouble with: {call.headers['Authorization']}, or {KEY.lower()}</html>"
        return Response(status, page) if call.is_agent else None

    Path(".env").write_text(f"OPENAI_API_KEY={KEY}\n")
    provider.script = echo
    run.configure("retries = 0")
    process = start(*run.arguments())
    shown = "".join(process.communicate())
    assert process.returncode in (1, 3)
    assert provider.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    stored = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())
    assert KEY.lower() not in (shown + stored.decode(errors="replace")).lower()
    assert provider.url.encode() not in stored
    assert "Traceback" not in shown


def test_a_key_that_a_reply_echoes_is_hidden(job, provider):
    os.environ["OPENAI_API_KEY"] = KEY
    provider.script = lambda call: f"You sent {call.headers['Authorization']}" if call.is_agent else None
    job()
    assert b"You sent Bearer [hidden]" in b"".join(data_of("run").values())
