"""What real endpoints refuse, garble or leave unsaid: called directly, through LiteLLM, and in batches."""

import json
import os
import ssl
import time
from pathlib import Path

import pytest
import trustme
from batch_server import BatchProvider
from conftest import Job, cli, data_of, start
from provider import Provider, Response, completion, counted, error

import permem_gen


@pytest.fixture(params=["direct", *(pytest.param(way, marks=pytest.mark.heavy) for way in ("litellm", "batch"))])
def run(request, isolated):
    with BatchProvider() if request.param == "batch" else Provider() as server:
        job = Job(server)
        if request.param == "litellm":
            os.environ["OPENAI_BASE_URL"] = server.url
            job.connection = job.connection[:2]
        if request.param == "batch":
            job.connection.append("--batch")
        yield job


def refusal(status, message, **details):
    return Response(status, {"error": {"message": message, "type": "invalid_request_error", **details}})


def stored_text():
    return b"".join(data_of("run").values()).decode()


@pytest.mark.parametrize("reason", ["error", "abort", None])
def test_a_reply_that_broke_off_is_retried_and_never_kept(run, reason):
    run.provider.script = lambda call: (
        completion("XYZZY and then", reason) if call.is_agent and not call.repeat else None
    )
    run()
    assert "XYZZY" not in stored_text()


def test_reasoning_is_stripped_and_stray_tokens_are_retried(run):
    def script(call):
        if call.is_agent and call.body["seed"] % 2:
            return "XYZZY<|im_end|>\n<|im_start|>user\nAnd more"
        thought = "<|channel|>analysis<|message|>XYZZY<|end|><|start|>assistant<|channel|>final<|message|>"
        return f"{thought}{call.answer()}<|return|>"

    run.provider.script = script
    run()
    assert "XYZZY" not in stored_text()
    assert "<|" not in stored_text()


def test_a_form_in_the_reasoning_field_is_read_but_reasoning_is_never_a_turn(run):
    def script(call):
        if call.schema:
            return completion(None, reasoning_content=call.answer())
        return None if call.repeat else completion(None, reasoning_content="XYZZY")

    run.provider.script = script
    run()
    assert "XYZZY" not in stored_text()
    assert not any(call.repeat for call in run.provider.calls if call.schema)


def keeping(tokens):
    def script(call):
        return counted(completion(call.answer()), prompt_tokens=min(tokens, len(call.text) // 4), completion_tokens=9)

    return script


def test_a_prompt_cut_in_silence_stops_the_run_until_the_context_is_raised(run):
    run.provider.script = keeping(256)
    stopped = run(status=1).stderr
    assert "read only 256 tokens" in stopped
    assert "context size" in stopped
    run.provider.script = keeping(100_000)
    run()


def test_a_server_that_drops_earlier_messages_as_ollama_does_stops_the_run(job, provider):
    def script(call):
        kept = call.text if len(call.text) < 1000 else call.body["messages"][-1]["content"]
        return counted(completion(call.answer()), prompt_tokens=len(kept) // 4, completion_tokens=9)

    provider.script = script
    assert "context size" in job("--preset", "demo", status=1).stderr


def test_a_server_that_counts_oddly_is_trusted_once_its_context_is_given(job, provider):
    provider.script = keeping(256)
    job.configure("context_tokens = 32000")
    job()


def has_system(call):
    return call.body["messages"][0]["role"] == "system"


def has_limits(call):
    return "maxItems" in json.dumps(call.enforced_schema)


REFUSED = [
    ("no_seed", lambda call: "seed" in call.body, refusal(422, "Extra inputs are not permitted", param="seed")),
    ("no_system_role", has_system, refusal(400, "The role 'system' is not supported by this model.")),
    ("no_system_role", has_system, refusal(500, "Conversation roles must alternate user/assistant/user/...")),
    (
        "max_completion_tokens",
        lambda call: "max_tokens" in call.body,
        refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    ),
    ("no_schema_limits", has_limits, refusal(400, "The schema produces a constraint that has too many states.")),
    ("no_schema", lambda call: call.enforced_schema, refusal(400, "This response_format type is unavailable now")),
]


@pytest.mark.parametrize(("adaptation", "refused", "answer"), REFUSED, ids=[case[0] for case in REFUSED])
def test_a_refused_form_is_adapted_to_once_and_put_on_record(run, adaptation, refused, answer):
    provider = run.provider
    provider.script = lambda call: answer if refused(call) else None
    assert run("--until", "skeleton").stderr.count("openai/scripted takes") == 1
    manifest = json.loads(Path("run/manifest.json").read_text())
    assert manifest["models"]["planner"][0]["adaptations"] == [adaptation]
    assert "openai/scripted takes" in cli("status", "run").stdout

    provider.calls.clear()
    run("--until", "dialogues")
    assert not any(map(refused, provider.calls))
    assert any(call.is_agent for call in provider.calls)  # so the instructions still arrive
    assert all({"max_tokens", "max_completion_tokens"} & call.body.keys() for call in provider.calls)


@pytest.mark.parametrize(
    ("setting", "answer", "advice"),
    [
        ("temperature = 0", refusal(400, "Unsupported value: 'temperature' does not support 0."), "temperature is not"),
        ('json_mode = "schema"', refusal(400, "json_schema is not supported"), 'json_mode = "prompt"'),
        ("max_tokens = 99999", refusal(400, "max_tokens is too large: at most 4096."), "max_tokens = 99999"),
    ],
)
def test_what_the_user_set_is_never_dropped(run, setting, answer, advice):
    run.provider.script = lambda call: answer
    run.configure(setting)
    assert advice in run(status=2).stderr
    run.provider.script = lambda call: None
    run.configure()
    run("--until", "profile")


@pytest.mark.parametrize(
    ("answer", "status", "advice"),
    [
        (refusal(429, "No more.", type="insufficient_quota"), 1, "Add credit"),
        (refusal(429, "No more.", code="project_spend_limit_exceeded"), 1, "Add credit"),
        (refusal(429, "Request too large for m on tokens per min: Limit 6000, Requested 9000."), 2, "Lower max_tokens"),
        (refusal(413, "Tokens per minute (TPM): Limit 6000, Requested 9000"), 2, "Lower max_tokens"),
        (refusal(400, "Something is wrong."), 1, "check the model's name"),
    ],
)
def test_what_waiting_cannot_mend_stops_the_run_at_once(run, answer, status, advice):
    run.provider.script = lambda call: answer
    stopped = run(status=status).stderr
    assert advice in stopped
    assert "json_mode" not in stopped
    assert not any(call.repeat for call in run.provider.calls)


def test_moderation_fails_one_session_and_blames_no_key(run):
    flagged = []

    def script(call):
        if call.is_agent and not flagged:
            flagged.append(call)
            return error(403, "forbidden", "Your input was flagged by moderation.")
        return None

    run.provider.script = script
    assert "key" not in run(status=3).stderr
    (failures,) = permem_gen.status("run").failures.values()
    assert [failure.kind for failure in failures] == ["content_filter"]


def test_a_form_that_the_provider_could_not_fill_is_asked_for_again(run):
    failed = refusal(400, "Failed to generate JSON. Please adjust your prompt.", code="json_validate_failed")
    run.provider.script = lambda call: None if call.repeat else failed
    run("--until", "profile")
    assert not any(row.adaptations for row in permem_gen.status("run").usage)


@pytest.mark.parametrize(
    "answer",
    [
        refusal(429, "Quota exceeded.", details=[{"retryDelay": "1.2s"}]),
        refusal(429, "Limit 6000, Used 5000, Requested 2000. Please try again in 1200ms."),
    ],
)
def test_a_wait_given_in_the_body_is_kept(either_transport, provider, answer):
    times = []

    def script(call):
        times.append(time.monotonic())
        return answer if len(times) == 1 else None

    provider.script = script
    either_transport("--until", "profile")
    (again,) = [moment for moment, call in zip(times, provider.calls, strict=True) if call.repeat]
    assert again - times[0] >= 1.2


def test_a_batch_that_vanished_is_sent_again_and_counted_as_paid(isolated):
    with BatchProvider() as server:
        job = Job(server)
        job.configure(tables='[prices."openai/scripted"]\ninput = 1\noutput = 1')
        lost = []
        server.on_create = lambda: lost or lost.append(server.batches.popitem()) or True
        job("--batch", "--until", "profile")
    assert lost
    assert permem_gen.status("run").usage[0].unanswered_cost > 0


def test_a_certificate_that_cannot_be_verified_is_named_with_its_remedy(run):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    run.provider.tls = context
    secure = run.provider.url.replace("http:", "https:")
    os.environ["OPENAI_BASE_URL"] = secure
    run.connection = [secure if part == run.provider.url else part for part in run.connection]
    assert "set SSL_CERT_FILE" in run(status=1).stderr

    authority.cert_pem.write_to_path("authority.pem")
    Path(".env").write_text("SSL_CERT_FILE=authority.pem")
    environment = {name: value for name, value in os.environ.items() if name != "SSL_CERT_FILE"}
    process = start(*run.arguments("--until", "profile"), env=environment)
    assert process.wait() == 0, process.stderr.read()
