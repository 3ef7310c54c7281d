"""Anthropic's, Gemini's and Ollama's own request and reply shapes, through the real LiteLLM client."""

import json
import os
import time

import pytest
from conftest import Job, data_of
from provider import Provider, Response

import permem_gen


def text_of(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


class Anthropic:
    model, finished, broken, cut = "anthropic/claude-sonnet-5", "end_turn", "some_new_reason", "max_tokens"
    cost = (10 * 2 + 100 * 0.2 + 50 * 2.5 + 20 * 10) / 1e6

    def request(self, body):
        shape = body.get("output_format") or body.get("output_config", {}).get("format") or {}
        messages = [{"content": body.get("system", "")}, *body["messages"]]
        return [text_of(message["content"]) for message in messages], shape.get("schema")

    def reply(self, text, reason):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 50}
        content = [{"type": "thinking", "thinking": "XYZZY", "signature": "s"}, {"type": "text", "text": text}]
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5"}
        return head | {"content": content, "stop_reason": reason, "usage": usage | {"output_tokens": 20}}


class Gemini:
    model, finished, broken, cut = "gemini/gemini-3.5-flash", "STOP", "MALFORMED_RESPONSE", "MAX_TOKENS"
    cost = (60 * 1.5 + 100 * 0.15 + 220 * 9) / 1e6

    def request(self, body):
        config = body["generationConfig"]
        messages = [body.get("system_instruction", {"parts": []}), *body["contents"]]
        schema = config.get("response_json_schema") or config.get("response_schema")
        return [text_of(message["parts"]) for message in messages], schema

    def reply(self, text, reason):
        usage = {"promptTokenCount": 160, "cachedContentTokenCount": 100, "candidatesTokenCount": 20}
        parts = [{"text": "XYZZY", "thought": True}, {"text": text}]
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason, "index": 0}
        return {"candidates": [candidate], "usageMetadata": usage | {"thoughtsTokenCount": 200, "totalTokenCount": 380}}


class Ollama:
    model, finished, broken, cut = "ollama_chat/small", "stop", None, "length"
    cost = None

    def request(self, body):
        return [message["content"] for message in body["messages"]], body.get("format")

    def reply(self, text, reason):
        ending = {"done_reason": reason, "prompt_eval_count": 160, "eval_count": 20} if reason else {}
        return {"model": "small", "message": {"role": "assistant", "content": text}, "done": bool(reason), **ending}


class NativeProvider(Provider):
    """`ending(call)` gives a reply's finish reason, or a Response."""

    def __init__(self, api):
        super().__init__()
        self.api, self.bodies = api, []
        self.ending = lambda call: api.finished
        self.script = self._reply

    def respond(self, body, headers):
        if "messages" not in body and "contents" not in body:  # LiteLLM asks Ollama about the model
            return Response(200, {})
        self.bodies.append(body)
        texts, schema = self.api.request(body)
        shape = {"response_format": {"json_schema": {"schema": schema}}} if schema else {}
        return super().respond({"model": "m", "messages": [{"content": text} for text in texts], **shape}, headers)

    def _reply(self, call):
        if isinstance(ending := self.ending(call), Response):
            return ending
        return Response(200, self.api.reply(call.answer() if ending == self.api.finished else "XYZZY", ending))


@pytest.fixture
def run(request, isolated):
    with NativeProvider(request.param()) as server:
        os.environ.update(ANTHROPIC_API_KEY="made-up", GEMINI_API_KEY="made-up")
        address = os.environ["OLLAMA_API_BASE"] = server.url.removesuffix("/v1")
        job = Job(server)
        job.connection = ["--model", server.api.model, "--api-base", address]
        yield job


@pytest.mark.parametrize("run", [Anthropic, Gemini, Ollama], indirect=True)
def test_only_finished_text_is_kept_and_every_token_is_charged(run):
    api = run.provider.api
    run.provider.ending = lambda call: [api.broken, api.cut, api.finished][min(call.repeat, 2) if call.is_agent else 2]
    run()
    assert b"XYZZY" not in b"".join(data_of("run").values())
    for row in permem_gen.status("run").usage:
        assert row.cost == (api.cost and pytest.approx(row.calls * api.cost))


@pytest.mark.parametrize("run", [Anthropic], indirect=True)
def test_what_the_next_turn_will_repeat_is_marked_for_the_cache(run):
    assert "takes no seed" in run().stderr
    marked, reused = set(), 0
    for body in run.provider.bodies:
        assert body["system"][-1]["cache_control"] == {"type": "ephemeral"}
        start = ""
        for block in (block for message in body["messages"] for block in message["content"]):
            start += block["text"]
            reused += start in marked
            if "cache_control" in block:
                marked.add(start)
    (user,) = permem_gen.load("run")
    assert reused >= sum(session.exchanges - 1 for session in user.sessions)
    assert "\0" not in json.dumps(run.provider.bodies).replace("\\u0000", "\0")


def anthropic_error(status, kind, message, **more):
    return Response(status, {"type": "error", "error": {"type": kind, "message": message, **more}})


def gemini_error(status, message, **detail):
    return Response(status, {"error": {"code": status, "message": message, "details": [detail]}})


CAP = {"error_code": "enforced_spend_limit_reached"}
DAILY = [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]


@pytest.mark.parametrize(
    ("run", "answer", "advice"),
    [
        (Anthropic, anthropic_error(400, "invalid_request_error", "You have reached your API usage limits."), "credit"),
        (Anthropic, anthropic_error(429, "rate_limit_error", "Access resumes next month.", details=CAP), "credit"),
        (Gemini, gemini_error(429, "You exceeded your current quota.", violations=DAILY), "daily quota"),
        (Gemini, gemini_error(400, "API key not valid.", reason="API_KEY_INVALID"), "key was refused"),
    ],
    indirect=["run"],
)
def test_a_refusal_that_needs_the_user_stops_the_run(run, answer, advice):
    run.provider.ending = lambda call: answer
    assert advice in run(status=1).stderr
    assert not any(call.repeat for call in run.provider.calls)


@pytest.mark.parametrize("run", [Gemini], indirect=True)
def test_geminis_wait_and_its_refusal_of_nested_limits_are_heeded(run):
    times = []

    def ending(call):
        times.append(time.monotonic())
        if len(times) == 1:
            return gemini_error(429, "You exceeded your current quota. " + "More words. " * 50, retryDelay="1s")
        if "maxItems" in json.dumps(call.enforced_schema):
            return gemini_error(400, "The specified schema produces a constraint that has too many states for serving.")
        return "STOP"

    run.provider.ending = ending
    assert "takes no limits in a JSON schema" in run("--until", "skeleton").stderr
    assert next(moment for moment, call in zip(times, run.provider.calls, strict=True) if call.repeat) - times[0] >= 1
