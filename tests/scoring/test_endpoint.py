"""A plugin's own client, on `tools.base_url`."""

import json
import uuid
from pathlib import Path

import numpy as np
import openai
import pytest
from conftest import COST_OF_A_CALL, cli
from provider import completion, error

import permem_gen
from permem_gen.scoring.results_text import results_text

SAVE = {"type": "function", "function": {"name": "save", "parameters": {"type": "object", "properties": {"id": {}}}}}


@pytest.fixture
def run(small_bench, provider):
    """Scores a gate that does `use(client, tools, chat)` for each session."""

    def run(use, sessions=1, **settings):
        class Own:
            def __init__(self, tools):
                self.tools, self.client = tools, openai.OpenAI(base_url=tools.base_url, api_key=tools.api_key)

            def decide(self, chat):
                use(self.client, self.tools, chat)
                return True

        prices = {"openai/scripted": {"input": 1, "output": 1000, "cached_input": 0.5}}
        connection = {"model": "openai/scripted", "api_base": provider.url, "prices": prices, "progress": False}
        return permem_gen.gate(small_bench, "out", gate=Own, users=1, sessions=sessions, **connection | settings)

    return run


def ask(client, text, **options):
    return client.chat.completions.create(model="any", messages=[{"role": "user", "content": text}], **options)


def test_calls_are_counted_priced_and_replayed_and_go_to_the_jobs_model(run, provider):
    provider.script = lambda call: "Fine."
    replies = []
    for _ in range(2):
        results = run(lambda client, _, chat: replies.append(ask(client, chat.transcript, temperature=2)), sessions=3)
        [cost] = results.costs
        assert (cost.system, cost.calls, cost.input_tokens, cost.output_tokens) == ("Own", 3, 300, 30)
        assert cost.cost == pytest.approx(3 * COST_OF_A_CALL)
    assert [reply.choices[0].message.content for reply in replies] == ["Fine."] * 6
    assert [(call.body["model"], call.body.get("temperature")) for call in provider.calls] == [("scripted", None)] * 3
    assert results.components["gates"][0].model == "openai/scripted"


def test_tool_calls_pass_both_ways_and_random_ids_do_not_stop_a_replay(run, provider):
    def script(call):
        function = {"name": "save", "arguments": json.dumps({"id": call.body["messages"][0]["content"]})}
        made = [{"id": "c1", "type": "function", "function": function}]
        return (
            "Done." if call.body["messages"][-1]["role"] == "tool" else completion(None, "tool_calls", tool_calls=made)
        )

    def use(client, tools, chat):
        messages = [{"role": "user", "content": str(uuid.uuid4())}]
        message = client.chat.completions.create(model=tools.model, messages=messages, tools=[SAVE]).choices[0].message
        assert json.loads(message.tool_calls[0].function.arguments) == {"id": messages[0]["content"]}
        messages += [message.model_dump(), {"role": "tool", "tool_call_id": "c1", "content": "saved"}]
        last = client.chat.completions.create(model=tools.model, messages=messages, tools=[SAVE]).choices[0]
        assert (last.message.content, last.finish_reason) == ("Done.", "stop")

    provider.script = script
    run(use), run(use)
    first, second = provider.calls
    assert first.body["tools"] == [SAVE]
    assert second.body["messages"][1]["tool_calls"][0]["id"] == second.body["messages"][2]["tool_call_id"] == "c1"


def test_a_model_without_tools_is_asked_for_them_in_words(run, provider):
    provider.script = lambda call: '{"tool_calls": [{"name": "save", "arguments": {"id": 4}}], "content": ""}'
    made = []
    run(
        lambda client, *_: made.extend(ask(client, "Hi", tools=[SAVE]).choices[0].message.tool_calls),
        json_mode="prompt",
    )
    assert [(call.function.name, call.function.arguments) for call in made] == [("save", '{"id": 4}')]
    assert "tools" not in provider.calls[0].body and "- save:" in provider.calls[0].text


def test_a_reply_that_breaks_the_schema_is_mended_and_a_stream_is_served(run, provider):
    replies = iter(['{"n": "two"}', 'Sure: {"n": 2}'])
    provider.script = lambda call: next(replies)
    schema = {"$defs": {"N": {"type": "integer"}}, "type": "object", "properties": {"n": {"$ref": "#/$defs/N"}}}
    shape = {"type": "json_schema", "json_schema": {"name": "count", "schema": schema}}
    chunks = []
    results = run(lambda client, *_: chunks.extend(ask(client, "Count", response_format=shape, stream=True)))
    assert [chunk.choices[0].delta.content for chunk in chunks] == ['{"n": 2}']
    assert results.costs[0].calls == len(provider.calls) == 2
    assert provider.calls[0].enforced_schema == {"type": "object", "properties": {"n": {"type": "integer"}}}


def test_asking_the_same_again_gives_a_new_answer(run, provider):
    run(lambda client, *_: [ask(client, "Pick one") for _ in range(2)])
    assert len({call.body["seed"] for call in provider.calls}) == 2


def test_embeddings_are_the_jobs_own_in_any_form(run):
    def use(client, tools, chat):
        for options in ({"input": "hello"}, {"input": [[15339]], "encoding_format": "float"}):
            [row] = client.embeddings.create(model="any", **options).data
            assert np.allclose(row.embedding, tools.embed(["hello"])[0])
        assert len(client.embeddings.create(model="any", input=["a"], dimensions=1536).data[0].embedding) == 1536

    assert run(use).costs[0].texts_embedded == 3


def test_it_takes_only_its_token_and_what_it_can_pass_on_and_then_closes(run, provider):
    clients = []

    def use(client, tools, chat):
        clients.append(client)
        with pytest.raises(openai.AuthenticationError):
            ask(client.with_options(api_key="sk-other"), "Hi")
        with pytest.raises(openai.BadRequestError, match="cannot pass"):
            ask(client, [{"type": "image_url", "image_url": {"url": "x"}}])
        with pytest.raises(openai.NotFoundError, match="/chat/completions"):
            client.responses.create(model="any", input="Hi")

    with pytest.raises(permem_gen.Unfinished, match="refused a request"):
        run(use)
    with pytest.raises(openai.APIConnectionError):
        ask(clients[0].with_options(max_retries=0), "Hi")
    assert not provider.calls
    assert not any(clients[0].api_key.encode() in path.read_bytes() for path in Path("out").iterdir())


@pytest.mark.parametrize(("settings", "said"), [({"max_cost": 0.001}, "spending cap"), ({}, "content filter")])
def test_an_error_that_the_plugin_swallows_is_still_no_score(run, provider, settings, said):
    def use(client, tools, chat):
        with pytest.raises(openai.BadRequestError):
            ask(client, "Hi")

    provider.script = lambda call: error(400, "content_filter") if call.repeat or "Hi" in call.text else None
    with pytest.raises(permem_gen.Unfinished, match=said):
        run(use, **settings)


def test_waiting_for_the_model_is_not_the_plugins_time(run, provider):
    provider.latency = 2.5
    assert run(lambda client, *_: ask(client, "Hi"), plugin_timeout=2).costs[0].calls == 1


def test_a_blocking_client_in_an_async_method_works_in_waves(small_bench, lab):
    lab("""
    import openai

    class Own:
        def __init__(self, tools):
            self.client = openai.OpenAI(base_url=tools.base_url, api_key=tools.api_key)

        async def decide(self, chat):
            reply = self.client.chat.completions.create(model="any", messages=[{"role": "user", "content": "Keep?"}])
            return reply.choices[0].message.content == "No."
    """)
    command = ["gate", small_bench, "--gate", "lab.py:Own", "--users", 1, "--sessions", 1, "--out", "out"]
    command += ["--model", "openai/any", "--batch-files", "waves"]
    assert cli(*command).exit_code == 3
    [line] = map(json.loads, Path("waves/wave-0001.in.jsonl").read_text().splitlines())
    answer = {"custom_id": line["custom_id"], "response": {"status_code": 200, "body": completion("No.").body}}
    Path("waves/wave-0001.out.jsonl").write_text(json.dumps(answer) + "\n")
    assert cli(*command).exit_code == 0
    assert json.loads(Path("out/decisions.jsonl").read_text())["store"] is True


def test_a_plugin_that_is_not_metered_has_an_unknown_cost_unless_it_says_so(run):
    results = run(lambda *_: None)
    assert (results.costs[0].calls, results.costs[0].cost) == (None, None)
    assert "Cost: unknown for Own" in results_text(results)

    class Free:
        model_roles = ()

        def decide(self, chat):
            return True

    assert "Cost: none" in results_text(permem_gen.gate("bench", "free", gate=Free, progress=False))
