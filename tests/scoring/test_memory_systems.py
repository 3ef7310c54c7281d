import itertools
import json
import re

import pytest
from methods import SECRET, chat, fields, marked_benchmark, reply_by_field, running, score, shown
from provider import completion

from permem_gen.core.errors import CallFailed, InputError

SYSTEMS = ["memory-r1", "rmm", "membuilder"]
KINDS = {"record of events": "episodic", "facts about the people": "semantic", "does things": "procedural"}
_days = itertools.count()


def another_chat(text="Hello."):
    """A repeated chat would be answered from the journal."""
    return chat(f"{text} (day {next(_days)})")


def listed(call):
    return dict(re.findall(r"^(\d+)\. (.*)", shown(call), re.MULTILINE))


@pytest.fixture
def r1(provider):
    def write(facts, *operations):
        """An operation names its entry by text, or by number."""

        def manage(call):
            numbers = {text: int(number) for number, text in listed(call).items()}
            steps = [{"operation": op, "entry": numbers.get(old, old), "text": text} for op, old, text in operations]
            return {"operations": steps}

        reply_by_field(provider, facts={"facts": facts}, operations=manage)
        memory.write(another_chat())
        return dict(memory.entries())

    with running("memories", "memory-r1", provider) as memory:
        yield write


@pytest.fixture
def rmm(provider):
    def write(summaries, *placements):
        def place(call):
            numbers = {text: int(number) for number, text in listed(call).items()}
            return {
                f"summary_{n}": {"operation": op, "entry": numbers.get(old, old), "merged": text}
                for n, (op, old, text) in enumerate(placements, 1)
            }

        reply_by_field(provider, summaries={"summaries": summaries}, summary_1=place)
        memory.write(another_chat())
        return dict(memory.entries())

    with running("memories", "rmm", provider) as memory:
        yield write


@pytest.fixture
def membuilder(provider):
    def write(core=("APPEND", "", ""), compressed="", said="Hello.", **operations):
        def of_its_kind(call):
            return {"operations": [{"operation": op, "text": text} for op, text in operations.get(kind_of(call), [])]}

        edit = dict(zip(["operation", "old_text", "text"], core, strict=True))
        reply_by_field(provider, operation=edit, operations=of_its_kind, text={"text": compressed})
        provider.calls.clear()
        memory.write(another_chat(said))
        return dict(memory.entries())

    with running("memories", "membuilder", provider) as memory:
        write.memory = memory
        yield write


def kind_of(call):
    return next((kind for phrase, kind in KINDS.items() if phrase in call.text), "core")


def test_r1_adds_updates_deletes_and_skips(r1):
    assert r1(["Has a cat", " ", "Lives in Oslo", "Runs"]) == {"1": "Has a cat", "2": "Lives in Oslo", "3": "Runs"}
    held = r1(
        ["Moved to Bergen", "The cat died", "Runs", "Sings"],
        ("UPDATE", "Lives in Oslo", "Lives in Bergen"),
        ("DELETE", "Has a cat", ""),
        ("NOOP", "Runs", "Runs daily"),
        ("ADD", 0, "Sings"),
    )
    assert list(held.items()) == [("2", "Lives in Bergen"), ("3", "Runs"), ("4", "Sings")]


def test_r1_falls_back_on_odd_operations(r1):
    r1(["Has a cat", "Runs"])
    held = r1(
        ["a", "b", "c", "d"],
        ("UPDATE", 99, "Sings"),
        ("DELETE", 99, ""),
        ("DELETE", "Runs", ""),
        ("UPDATE", "Runs", "Swims"),
        ("UPDATE", "Has a cat", " "),
        ("ADD", 0, ""),
    )
    assert held == {"1": "Has a cat", "3": "Sings", "4": "Swims"}


def test_r1_shows_the_twenty_nearest_entries(r1, provider):
    r1([f"filler {n}" for n in range(20)])
    r1(["Owns a red kayak"], ("ADD", 0, "Owns a red kayak"))
    r1(["Sold the kayak"])
    entries = listed(provider.calls[-1])
    assert (len(entries), entries["1"]) == (20, "Owns a red kayak")


def test_rmm_merges_in_place_and_adds_what_it_cannot_merge(rmm):
    rmm(["Learns cello", "Grows beans"])
    held = rmm(
        ["Passed grade 2", "Bought a bow", "Keeps bees", "Paints", "Picked beans"],
        ("MERGE", "Learns cello", "Learns cello, passed grade 2"),
        ("MERGE", "Learns cello", "Learns cello, bought a bow"),
        ("MERGE", 99, "Nonsense"),
        ("ADD", "Grows beans", "Nonsense"),
        ("MERGE", "Grows beans", ""),
    )
    assert held["1"] == "Learns cello, passed grade 2"
    assert list(held.values())[1:] == ["Grows beans", "Bought a bow", "Keeps bees", "Paints", "Picked beans"]


def test_rmm_decides_once_on_the_union_of_five_neighbours_each(rmm, provider):
    rmm([f"{topic} {n}" for topic in ("cello", "beans") for n in range(5)])
    rmm(["bees"], ("ADD", 0, ""))
    provider.calls.clear()
    rmm(["cello", "beans", "more cello"], *[("ADD", 0, "")] * 3)
    assert len(provider.calls) == 2
    assert len(listed(provider.calls[1])) == 10
    assert "bees" not in shown(provider.calls[1])


def test_membuilder_keeps_its_core_as_sentences(membuilder):
    held = membuilder(("APPEND", "", "Is a nurse. Sees Dr. Wu on Fridays! Lives in Oslo."))
    assert held == {"1": "[core] Is a nurse.", "2": "[core] Sees Dr. Wu on Fridays!", "3": "[core] Lives in Oslo."}
    assert membuilder(("REPLACE", "Oslo", "Bergen")) == held | {"3": "[core] Lives in Bergen."}
    assert membuilder(("REPLACE", "not there", "Sings."))["4"] == "[core] Sings."
    assert len(membuilder(("REWRITE", "", " "))) == 4
    assert membuilder(("REWRITE", "", "Sings. Is retired.")) == {"1": "[core] Is retired.", "4": "[core] Sings."}


def test_membuilder_forgets_an_evicted_core_sentence(membuilder, provider):
    membuilder(("APPEND", "", "Is a nurse. Lives in Oslo."))
    membuilder.memory.delete(["1"])
    assert membuilder() == {"2": "[core] Lives in Oslo."}
    assert not any("nurse" in call.text for call in provider.calls)


def test_membuilder_compresses_and_then_cuts_an_overflowing_core(membuilder, provider):
    def sentences(count):
        return " ".join(f"Knows tune {n:04}." for n in range(count))

    membuilder(("APPEND", "", sentences(280)))
    assert len(provider.calls) == 4
    assert list(membuilder(("APPEND", "", "x" * 300), compressed="Knows tunes.").values()) == ["[core] Knows tunes."]
    assert any("nearly full" in call.text for call in provider.calls)
    assert "about 3000 characters" in shown(next(call for call in provider.calls if fields(call) == ["text"]))
    held = membuilder(("APPEND", "", sentences(400)), compressed=sentences(350))
    assert len(" ".join(text.removeprefix("[core] ") for text in held.values())) == 5000


def test_membuilder_only_appends_outside_its_core(membuilder, provider):
    membuilder(episodic=[("ADD", "Fell")], semantic=[("ADD", "Bo is 3")], procedural=[("ADD", "Tea: 1. boil")])
    held = membuilder(
        episodic=[("UPDATE", "Healed"), ("MERGE", "Fell, then healed")],
        semantic=[("UPDATE", "Bo is 4"), ("SKIP", "Known")],
        procedural=[("UPDATE", "Tea: 1. steep")],
    )
    assert list(held.values()) == [
        *["[episodic] Fell", "[semantic] Bo is 3", "[procedural] Tea: 1. boil"],
        *["[episodic] Healed", "[episodic] Fell, then healed", "[semantic] Bo is 4", "[procedural] Tea: 1. steep"],
    ]
    calls = {kind_of(call): call for call in provider.calls}
    assert listed(calls["semantic"]) == {"1": "Bo is 3"}
    assert "Date: 2019-03-09" in shown(calls["episodic"])


def test_membuilder_retrieves_twenty_entries_before_it_splits_them_by_kind(membuilder, provider):
    membuilder(**{kind: [("ADD", f"{kind[0]} {n}") for n in range(10)] for kind in KINDS.values()})
    membuilder()
    assert sum(len(listed(call)) for call in provider.calls) == 20


def test_search_gives_the_nearest_entries_that_are_still_held(provider):
    reply_by_field(provider, facts={"facts": ["Has a cat", "Owns a red kayak", "Paddles the kayak on Sundays"]})
    with running("memories", "memory-r1", provider) as memory:
        assert memory.search("kayak", 3) == []
        memory.write(another_chat())
        assert memory.search("red kayak", 1) == [("2", "Owns a red kayak")]
        memory.delete(["2", "unknown"])
        assert [entry.id for entry in memory.search("red kayak", 5)] == ["3", "1"]


@pytest.mark.parametrize("name", SYSTEMS)
def test_an_empty_reply_writes_nothing(name, provider):
    nothing = {"facts": [""], "summaries": [], "operations": [], "operation": "REPLACE", "old_text": "", "text": ""}
    provider.script = lambda call: json.dumps(nothing)
    with running("memories", name, provider) as memory:
        memory.write(another_chat())
        assert memory.entries() == []


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_failed_call_is_never_an_empty_write(name, provider):
    provider.script = lambda call: completion("", "content_filter")
    with running("memories", name, provider) as memory, pytest.raises(CallFailed):
        memory.write(another_chat())


def test_systems_see_no_label_and_a_rerun_makes_no_call(provider):
    settings = {"memory": SYSTEMS, "gate": ["universal", "oracle"], "budget": [8], "judge": "verbatim"}
    rows = score("evaluate", marked_benchmark(sessions=6), "scores", provider, **settings)
    assert len(rows) == 6
    assert not any(SECRET in call.text for call in provider.calls)
    assert not any(call.repeat for call in provider.calls), "gates should share the calls that they have in common"
    provider.calls.clear()
    assert score("evaluate", "bench", "scores", provider, **settings) == rows
    assert not provider.calls


def test_r1_runs_turn_by_turn_and_rmm_does_not(provider):
    settings = {"gate": ["universal"], "judge": "verbatim", "granularity": "turn"}
    score("evaluate", marked_benchmark(sessions=3), "scores", provider, memory=["memory-r1"], **settings)
    assert {shown(call).count("User: ") for call in provider.calls if fields(call) == ["facts"]} == {1}
    with pytest.raises(InputError, match="rmm"):
        score("evaluate", "bench", "refused", provider, memory=["rmm"], **settings)
