"""The real LangMem, Graphiti and Mem0, against the scripted provider."""

import json
import re
from pathlib import Path

import pytest
from provider import completion

import permem_gen

pytestmark = pytest.mark.heavy


def latest_fact(text):
    return re.findall(r"My \w+ is \d+\.", text)[-1]


def langmem(call):
    arguments = json.dumps({"content": latest_fact(call.text)})
    made = [{"id": "c1", "type": "function", "function": {"name": "Memory", "arguments": arguments}}]
    return completion(None, "tool_calls", tool_calls=made)


def graphiti(call):
    field = next(iter(call.schema["properties"]))
    if field in ("extracted_entities", "edges"):
        fact = latest_fact(re.search(r"<CURRENT.MESSAGE>(.*?)</CURRENT", call.text, re.DOTALL)[1])
        thing = fact.split()[1]
        entities = [{"name": name, "entity_type_id": 0} for name in ("User", thing)]
        edge = {"source_entity_name": "User", "target_entity_name": thing, "relation_type": "HAS", "fact": fact}
        return json.dumps({field: [edge] if field == "edges" else entities})
    return json.dumps({name: [] if "items" in part else None for name, part in call.schema["properties"].items()})


def mem0(call):
    return json.dumps(
        {"memory": [{"text": latest_fact(call.body["messages"][-1]["content"]), "attributed_to": "user"}]}
    )


@pytest.mark.parametrize("script", [langmem, graphiti, mem0])
def test_it_is_capped_scored_counted_and_replayed(script, small_bench, provider):
    provider.script = script
    settings = {"memory": script.__name__, "gate": "universal", "judge": "verbatim", "token_budget": 12, "users": 1}
    settings |= {"model": "openai/scripted", "api_base": provider.url, "max_tokens": 10, "progress": False}
    settings["prices"] = {"openai/scripted": {"input": 0, "output": 1000}}
    with pytest.raises(permem_gen.Unfinished, match="spending cap"):
        permem_gen.evaluate(small_bench, "out", max_cost=0.025, **settings)
    assert len(provider.calls) == 2

    results = permem_gen.evaluate(small_bench, "out", **settings)
    assert results.retention[0].retention.value == 0.7
    assert json.loads(Path("out/entries.jsonl").read_text())["entries"] == ["My bus is 33.", "My flat is 43."]
    cost = results.cost_of(results.retention[0])
    assert cost.calls == len(provider.calls) and cost.cost == pytest.approx(0.01 * cost.calls)
    assert cost.texts_embedded > 0

    assert permem_gen.evaluate(small_bench, "out", fresh=True, **settings).retention == results.retention
    assert len(provider.calls) == cost.calls
