"""Plugins written to the released docs/plugins.md keep working."""

import datetime
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from stored import succeeds

import permem_gen

FACTS = ["My locker is 11.", "My old green bicycle with the basket is number 12.", "My seat is 13.", "My bus is 14."]
LAB = """
class NotTheThird:
    def decide(self, chat):
        return "13" not in chat.transcript


class Firsts:
    def __init__(self):
        self.texts = {}

    def write(self, chat):
        self.texts[chat.user_messages[0]] = chat.user_messages[0]

    def entries(self):
        return list(self.texts.items())

    def delete(self, ids):
        for entry_id in ids:
            del self.texts[entry_id]


class NewestFirst:
    def order(self, held):
        return sorted(held, key=lambda entry: -entry.order)
"""


@pytest.fixture(autouse=True)
def bench(isolated):
    """One user, whose four sessions have a lasting fact each: ten fact-sessions in all."""
    Path("bench/ann").mkdir(parents=True)
    for number, fact in enumerate(FACTS, 1):
        turns = zip(["user", "assistant"] * 2, [fact, "Noted.", "Thanks.", "Welcome."], strict=True)
        session = {"uuid": "ann", "session_id": number, "event_id": number, "month": number, "domain": "Bees"}
        session |= {"memory_required": True, "project_id": 1}
        session["gt_memory"] = [{"type": "user_profile", "fact": fact, "probing_question": "Which?", "answer": "That"}]
        session["dialogue"] = [{"role": role, "content": content} for role, content in turns]
        Path(f"bench/ann/session_{number:04}.json").write_text(json.dumps(session))


def evaluate(**settings):
    defaults = {"gate": "universal", "judge": "verbatim", "budget": 2, "progress": False}
    return permem_gen.evaluate("bench", "out", **defaults | settings)


def rows(name):
    return [json.loads(line) for line in Path(f"out/{name}.jsonl").read_text().splitlines()]


def stored_by(gate):
    return [row["store"] for row in rows("decisions") if row["gate"] == gate]


class Firsts:
    def __init__(self):
        self.texts, self.written = {}, 0

    def write(self, chat):
        self.written += 1
        self.texts[f"e{self.written}"] = chat.user_messages[0]

    def entries(self):
        return [permem_gen.Entry(*pair) for pair in self.texts.items()]

    def delete(self, ids):
        for entry_id in ids:
            del self.texts[entry_id]


def test_an_online_gate_sees_each_chat_in_order_and_nothing_of_its_label():
    chats = []

    class Online:
        def decide(self, chat):
            chats.append(chat)
            return len(chats) % 2 == 1

    permem_gen.gate("bench", "out", gate=Online, progress=False)
    assert stored_by("Online") == [True, False, True, False]
    assert [chat.user_messages for chat in chats] == [[fact, "Thanks."] for fact in FACTS]
    assert [chat.date for chat in chats] == [datetime.date(2024, month, 15) for month in (1, 2, 3, 4)]
    chat = chats[0]
    assert isinstance(chat, permem_gen.Chat)
    assert [(turn.role, turn.content) for turn in chat.turns[:2]] == [("user", FACTS[0]), ("assistant", "Noted.")]
    assert chat.transcript == f"User: {FACTS[0]}\nAssistant: Noted.\nUser: Thanks.\nAssistant: Welcome."
    assert chat.exchanges() == [permem_gen.Chat(chat.date, chat.turns[start : start + 2]) for start in (0, 2)]
    assert not {"id", "session_id", "memory_required", "domain", "event_title", "gt_memory"} & set(dir(chat))


def test_a_hindsight_gate_sees_them_all_and_is_marked():
    class Hindsight:
        async def decide_all(self, chats):
            return [chat is chats[-1] for chat in chats]

    results = permem_gen.gate("bench", "out", gate=Hindsight, progress=False)
    assert stored_by("Hindsight") == [False, False, False, True]
    assert {score.gate: score.hindsight for score in results.gates} == {"universal": False, "Hindsight": True}


def test_tools_give_a_new_namespace_embeddings_and_journalled_replies(provider):
    provider.script = lambda call: "Yes." if "bicycle" in call.text else "No."
    given = []

    class Asks:
        def __init__(self, tools):
            self.tools = tools
            given.append((isinstance(tools, permem_gen.Tools), tools.namespace, tools.embed(["bees", "boats"])))

        async def decide(self, chat):
            return await self.tools.ask(chat.transcript) == "Yes."

    for _ in range(2):
        results = evaluate(gate=Asks, model="openai/scripted", api_base=provider.url)
        assert stored_by("Asks") == [False, True, False, False]
        assert len(provider.calls) == sum(row.calls for row in results.usage) == 4
    (is_tools, first, vectors), (_, second, _) = given
    assert is_tools and isinstance(first, str) and first != second
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1], abs=1e-4)


def test_a_memory_system_is_written_awaited_trimmed_and_closed_on_one_thread():
    calls, threads = [], set()

    def note(call):
        calls.append(call)
        threads.add(threading.get_ident())

    class Full(Firsts):
        version, disabled = "2.1", ["graphs"]

        def write(self, chat):
            note("write")
            super().write(chat)

        def wait(self):
            note("wait")

        def delete(self, ids):
            note(list(ids))
            super().delete(ids)

        def close(self):
            note("close")

    results = evaluate(memory=Full)
    assert [call for call in calls if call != "wait"] == ["write", "write", "write", ["e1"], "write", ["e2"], "close"]
    assert [calls[index + 1] for index, call in enumerate(calls) if call == "write"] == ["wait"] * 4
    assert len(threads) == 1
    assert results.retention[0].retention.value == 7 / 10
    assert [(own.library, own.disabled) for own in results.components["memories"]] == [("2.1", ["graphs"])]


def test_a_memory_system_may_be_async_and_take_one_exchange_at_a_time():
    written = []

    class Async(Firsts):
        async def write(self, chat):
            written.append(chat.user_messages)
            super().write(chat)

        async def entries(self):
            return super().entries()

        async def delete(self, ids):
            super().delete(ids)

    assert evaluate(memory=Async, granularity="turn").retention[0].retention.value == 4 / 10
    assert written == [[said] for fact in FACTS for said in (fact, "Thanks.")]


@pytest.mark.parametrize(("append_only", "instances"), [(False, 2), (True, 1)])
def test_each_budget_gets_an_instance_unless_the_system_is_append_only(append_only, instances):
    made = []

    class Counted(Firsts):
        def __init__(self):
            super().__init__()
            made.append(self)

    Counted.append_only = append_only
    results = evaluate(memory=Counted, budget=[1, 2])
    assert ([score.total.kept for score in results.retention], len(made)) == ([4, 7], instances)


def test_probes_use_the_systems_own_search(provider):
    queries = []

    class Searches(Firsts):
        def search(self, query, k):
            queries.append((query, k))
            return self.entries()[-1:]

    evaluate(memory=Searches, probe=True, model="openai/scripted", api_base=provider.url)
    assert set(queries) == {("Which?", 10)}
    assert any(FACTS[3] in call.text and FACTS[2] not in call.text for call in provider.calls)


def test_an_eviction_policy_sees_each_entry_and_chooses_what_goes():
    shown = []

    class LongestFirst:
        def order(self, held):
            shown.append(sorted(held, key=lambda entry: entry.order))
            return sorted(held, key=lambda entry: (-entry.tokens, -entry.order))

    assert evaluate(memory=Firsts, eviction=LongestFirst, budget=3).retention[0].total.kept == 9
    assert [(entry.id, entry.text, entry.chat.date.month) for entry in shown[-1]] == [
        (f"e{number}", fact, number) for number, fact in enumerate(FACTS, 1)
    ]
    assert [row["spans"][-1]["state"] for row in rows("facts")] == ["held", "evicted", "held", "held"]


def test_an_exception_costs_only_that_score():
    class Broken(Firsts):
        def write(self, chat):
            raise RuntimeError("out of order")

    with pytest.raises(permem_gen.Unfinished):
        evaluate(memory=[Broken, Firsts])
    assert [row["memory"] for row in rows("retention")] == ["Firsts"]


@pytest.mark.parametrize("form", ["site/released_lab.py:{}", "released_lab:{}", "lab-{}"])
def test_plugins_are_found_by_file_by_module_and_by_entry_point(form, monkeypatch):
    classes = {"gates": "NotTheThird", "memories": "Firsts", "evictions": "NewestFirst"}
    points = [f"[permem_gen.{group}]\nlab-{name} = released_lab:{name}\n" for group, name in classes.items()]
    Path("site/released_lab-1.dist-info").mkdir(parents=True)
    Path("site/released_lab-1.dist-info/METADATA").write_text("Name: released-lab\nVersion: 1\n")
    Path("site/released_lab-1.dist-info/entry_points.txt").write_text("".join(points))
    Path("site/released_lab.py").write_text(LAB)
    monkeypatch.syspath_prepend(Path("site").resolve())

    gate, memory, eviction = map(form.format, classes.values())
    parts = ["--gate", gate, "--memory", memory]
    succeeds("check", *parts)
    succeeds("evaluate", "bench", *parts, "--eviction", eviction, "--budget", 1, "--judge", "verbatim", "--out", "out")
    assert stored_by(gate) == [True, True, False, True]
    histories = [row for row in rows("facts") if row["gate"] == gate]
    assert [row["spans"][-1]["state"] == "held" for row in histories] == [True, False, False, False]
