"""The small forms of the prompted gates and memory systems. The scripted provider gives chances as the engine does."""

import json
import re
import shutil
from pathlib import Path

import pytest
from benches import ROOT
from methods import SECRET, chat, marked_benchmark, running, score, shown

import permem_gen
from permem_gen.core.errors import CallFailed, InputError
from permem_gen.scoring.gates import small as gates
from permem_gen.scoring.gates.fit_thresholds import fit_thresholds
from permem_gen.scoring.inputs import read_inputs
from permem_gen.scoring.memories import small as memories
from permem_gen.scoring.settings import score_settings, scoring_prompts
from permem_gen.scoring.systems import find_systems

GATES = ["greedy", "context", "structure", "structure-online"]
MEMORIES = ["memory-r1", "rmm", "membuilder", "summary"]
RENT = "The user pays {} a month in rent for the flat by the river."


def decisions(gate, provider, *openings):
    with running("gates", gate, provider) as own:
        return own.decide_all([chat(opening, "unseen") for opening in openings])


def by_prompt(provider, **replies):
    """Each reply goes to the requests whose system message has its name as a word."""

    def script(call):
        words = re.findall(r"\w+", call.body["messages"][0]["content"])
        (reply,) = [reply for word, reply in replies.items() if word in words]
        return reply(call) if callable(reply) else reply

    provider.script = script


def echo(call):
    """The opening itself, as what follows the words that the reply was started with."""
    return re.search(r"The user(.*)", shown(call))[1]


def written(system, provider, *openings):
    with running("memories", system, provider) as memory:
        for opening in openings:
            memory.write(chat(opening, "unseen"))
        return dict(memory.entries())


@pytest.mark.parametrize(
    ("settings", "small_gate", "small_memory"),
    [
        ({}, True, True),
        ({"model": "local/smollm2-360m"}, True, True),
        ({"model": "local/mine.gguf"}, False, False),
        ({"model": "openai/any"}, False, False),
        ({"roles": {"gate": {"model": "openai/any"}}}, False, True),
        ({"model": "openai/any", "small_prompts": True}, True, True),
        ({"small_prompts": False}, False, False),
        ({"prompts": "own"}, False, True),
    ],
)
def test_which_form_runs(settings, small_gate, small_memory):
    shutil.copytree(ROOT / "prompts/gate", "own/gate")
    chosen = score_settings(None, settings | {"gate": GATES, "memory": MEMORIES, "judge": "verbatim"})
    systems = find_systems(chosen, with_memories=True)
    assert {issubclass(gate.cls, gates.SmallGate) for gate in systems.gates} == {small_gate}
    assert {memory.cls.__module__ == memories.__name__ for memory in systems.memories} == {small_memory}
    assert ("small/facts" in scoring_prompts(chosen).hashes) == (small_gate or small_memory)
    assert [gate.name for gate in systems.gates if gate.hindsight] == ["structure"]


def test_greedy_stores_what_reaches_the_threshold_and_sees_only_the_opening(provider):
    provider.script = lambda call: shown(call).split()[0]
    openings = ["0.49", "0.50", "Yes, " + "word " * 40 + "unseen", "**no**"]
    assert decisions(gates.SmallGreedy, provider, *openings) == [False, True, True, False]
    assert not any("unseen" in call.text or "Noted" in call.text for call in provider.calls)


@pytest.mark.parametrize("reply", ["Nothing to say", "1.5", "nan"])
def test_a_reply_that_is_no_chance_is_a_failure(reply, provider):
    provider.script = lambda call: reply
    with pytest.raises(CallFailed):
        decisions(gates.SmallGreedy, provider, "Hello")


def test_a_link_stores_its_earlier_end_only_with_hindsight(provider):
    provider.script = lambda call: "0.9" if shown(call).count("kiln") == 2 else "0.1"
    openings = ["quick soup", "my kiln", "parking fine", "my kiln cracked", "quick pumpkin soup"]
    assert decisions(gates.SmallStructureOnline, provider, *openings) == [False, False, False, True, False]
    assert decisions(gates.SmallStructure, provider, *openings) == [False, True, False, True, False]
    assert len(provider.calls) == 2  # far-off sessions are not asked about, and the gates share their calls


@pytest.mark.parametrize(("between", "stored"), [(4, True), (5, False)])
def test_context_looks_five_sessions_back(between, stored, provider):
    by_prompt(provider, months="0.3", both="0.8")
    openings = ["my kiln", *(f"matter{number}" for number in range(between)), "my kiln cracked"]
    assert decisions(gates.SmallContext, provider, *openings) == [False] * (between + 1) + [stored]


@pytest.mark.heavy
def test_a_fitted_threshold_separates_the_labels_and_is_given_as_a_parameter(provider):
    (user,) = permem_gen.load(marked_benchmark())
    needed = {" ".join(own.dialogue[0].content.split())[:60] for own in user.sessions if own.memory_required}
    provider.script = lambda call: "0.8" if shown(call)[:60] in needed else "0.6"
    fitted = fit_thresholds("bench", "fit", model="openai/scripted", api_base=provider.url, progress=False)
    assert list(fitted) == GATES and fitted["greedy"] == 0.7

    chosen = ["greedy", "fitted=greedy(threshold=0.7)"]
    rows = score("gate", "bench", "scores", provider, gate=chosen, small_prompts=True)
    assert all(row["store"] for row in rows if row["gate"] == "greedy")
    assert [row["store"] for row in rows if row["gate"] == "fitted"] == [own.memory_required for own in user.sessions]
    with pytest.raises(InputError, match="from 0 to 1"):
        score("gate", "bench", "bad", provider, gate=["greedy(threshold=70)"], small_prompts=True)


def test_scoring_on_the_users_that_the_thresholds_were_fitted_on_is_pointed_out():
    for user, warned in {"henrique-baptista-a": True, "oksana-melnyk-a": False}.items():
        notes = read_inputs("reference", None, {"gate": ["greedy"], "user": [user]}, with_memories=False).notes
        assert any(f"fitted on {user}" in note for note in notes) == warned


def test_the_default_model_has_a_threshold_for_each_gate():
    assert list(json.loads(gates.THRESHOLDS.read_text())[score_settings(None, {}).model]) == GATES


@pytest.mark.parametrize(
    ("operation", "rents"), [("ADD", {"1": 900, "3": 950}), ("UPDATE", {"1": 950}), ("NOOP", {"1": 900})]
)
def test_memory_r1_asks_only_about_a_fact_near_an_entry(operation, rents, provider):
    by_prompt(provider, details=echo, UPDATE=json.dumps({"operation": operation}))
    held = written(memories.SmallMemoryR1, provider, RENT.format(900), "The user sings.", RENT.format(950))
    assert held == {"2": "The user sings."} | {entry: RENT.format(rent) for entry, rent in rents.items()}
    assert sum(bool(call.schema) for call in provider.calls) == 1


def test_rmm_keeps_a_session_in_one_entry_and_merges_a_near_one(provider):
    by_prompt(provider, details=echo, join=" now pays 950. And so on.")
    three = "The user sings. The user rows. The user knits."
    held = written(memories.SmallRmm, provider, RENT.format(900), three, RENT.format(950))
    assert held == {"1": "The user now pays 950.", "2": "The user sings. The user rows."}


def test_membuilder_files_each_fact_once_under_its_kind(provider):
    by_prompt(
        provider,
        details=echo,
        kinds=lambda call: json.dumps({"kind": "core" if "nurse" in call.text[-9:] else "episodic"}),
    )
    held = written(memories.SmallMemBuilder, provider, "The user is a nurse. The user moved.", "The user moved.", " ")
    assert list(held.values()) == ["[core] The user is a nurse.", "[episodic] The user moved."]


@pytest.mark.parametrize(("budgets", "merged"), [({}, False), ({"budget": 1}, True), ({"token_budget": 20}, True)])
def test_summary_merges_only_to_make_room(budgets, merged, provider):
    by_prompt(provider, details=echo, join=" now pays 950.")
    with running("memories", memories.SmallSummary, provider, **budgets) as memory:
        for rent in (900, 950):
            memory.write(chat(RENT.format(rent)))
        assert memory.texts() == (["The user now pays 950."] if merged else [RENT.format(900), RENT.format(950)])


@pytest.mark.heavy
def test_the_systems_share_one_short_request_a_session_and_see_no_label(provider):
    names = [*MEMORIES, "mem0"]
    settings = {"memory": names, "gate": ["universal"], "judge": "verbatim", "small_prompts": True}
    score("evaluate", marked_benchmark(sessions=3), "scores", provider, **settings)
    held = [json.loads(line) for line in Path("scores/entries.jsonl").read_text().splitlines()]
    assert {row["memory"] for row in held if row["entries"]} == set(names)
    assert sum("two details" in call.text for call in provider.calls) == 3
    assert not any(SECRET in call.text or len(call.text) > 2000 for call in provider.calls)


@pytest.mark.heavy
@pytest.mark.slow
def test_the_embedded_model_tells_a_sequel_from_a_separate_matter():
    openings = ["I am building a pottery kiln in my garden.", "The pottery kiln in my garden needs a chimney next."]
    with running("gates", gates.SmallStructureOnline, None) as gate:
        sequel = gate.chances([chat(opening) for opening in openings])[1]
        separate = gate.chances([chat(openings[0]), chat("What do I cook for a party in my garden?")])[1]
    assert 0 < separate < sequel < 1
