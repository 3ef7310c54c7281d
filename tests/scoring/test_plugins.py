"""Other people's gates and memory systems: the examples, the protocol, and cheats."""

import dataclasses
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from benches import ROOT, evaluate, rows, session, write_bench
from conftest import cli

import permem_gen

MINE = f"{ROOT / 'examples/my_memory.py'}:"
FACTS = [
    f"My {word} number is {n}." for n, word in enumerate(["locker", "phone", "house", "lucky", "shoe", "seat"], 11)
]


@pytest.fixture
def bench():
    """Six sessions with one lasting fact each. Two entries keep 11 of the 21 fact-sessions."""
    write_bench(ann=[session(fact, facts=[{"fact": fact}]) for fact in FACTS])


class Honest:
    def __init__(self):
        self.texts, self.ids = {}, count()

    def write(self, chat):
        self.texts[next(self.ids)] = chat.user_messages[0]

    def entries(self):
        return self.texts.items()

    def delete(self, ids):
        self.texts = {key: text for key, text in self.texts.items() if key not in ids}


class IgnoresDeletes(Honest):
    def delete(self, ids):
        pass


class Resurrects(Honest):
    """Keeps every text aside, and lists the first ones anew, last, so that they look youngest."""

    def __init__(self):
        super().__init__()
        self.hidden = []

    def write(self, chat):
        self.hidden.insert(0, chat.user_messages[0])
        self.texts = {next(self.ids): text for text in self.hidden}


class Concatenates(Honest):
    def write(self, chat):
        self.texts[0] = f"{self.texts.get(0, '')} {chat.user_messages[0]}{' and so on' * 25}"


class SharesState(Honest):
    shared = {}

    def write(self, chat):
        self.shared[len(self.shared)] = chat.user_messages[0]

    def entries(self):
        return self.shared


def retention(memory, **settings):
    return evaluate(memory=memory, **{"budget": 2} | settings).retention[0]


def test_ignoring_deletes_or_adding_again_gains_nothing(bench):
    assert retention(Honest).retention.value == 11 / 21
    ignoring, resurrecting = retention(IgnoresDeletes), retention(Resurrects)
    assert (ignoring.retention.value, ignoring.total.ignored_deletes) == (11 / 21, 3)
    assert (resurrecting.retention.value, resurrecting.total.readded_entries) == (11 / 21, 15)
    assert {row["fact_id"]: row["spans"][-1]["state"] for row in rows("facts")}["f1"] == "evicted"


def test_a_fact_that_the_user_really_says_again_is_young_again():
    write_bench(
        ann=[session(FACTS[0], facts=[{"fact": FACTS[0]}]), session("B"), session("C"), session(FACTS[0]), session("D")]
    )
    assert retention(Honest).retention.value == 4 / 5


def test_concatenating_takes_a_slot_for_each_hundred_tokens_except_under_reference(bench):
    assert retention(Concatenates, protocol="reference").retention.value == 1
    assert retention(Concatenates).retention.value == 6 / 21


def test_a_token_budget_applies_on_top(bench):
    assert retention(Honest, budget=100, token_budget=15).retention.value == 11 / 21  # each fact is 7 tokens


def test_state_kept_between_runs_gets_no_score(bench):
    SharesState.shared[0] = "left over"
    with pytest.raises(permem_gen.Unfinished, match="keeps state between runs"):
        evaluate(memory=["raw", SharesState])
    assert [row["memory"] for row in rows("retention")] == ["raw"]


def test_only_append_only_systems_are_replayed(bench):
    writes = []

    class Counted(Honest):
        def write(self, chat):
            writes.append(chat)
            super().write(chat)

    evaluate(memory=Counted, budget=[1, 2, 3])
    live, Counted.append_only = rows("retention"), True
    evaluate(memory=Counted, budget=[1, 2, 3])
    assert (len(writes), rows("retention")) == (3 * 6 + 6, live)
    with pytest.raises(permem_gen.Unfinished, match="not append_only"):
        evaluate(memory=type("Liar", (Concatenates,), {"append_only": True}))


def test_nothing_but_the_oracle_can_see_labels():
    seen = []

    class Spy(Honest):
        def __init__(self, tools):
            super().__init__()
            seen.append(tools.namespace)

        def decide(self, chat):
            seen.append(dataclasses.asdict(chat))
            return True

        def write(self, chat):
            self.decide(chat)

    def views(label):
        facts = [{"fact": "Secret fact."}] * label
        write_bench(ann=[session("Hi.", "More.", label=label, facts=facts, event_title=f"Title {label}")])
        seen.clear()
        evaluate(gate=Spy, memory=Spy, budget=[1, 2], concurrency=1)
        assert len({item for item in seen if isinstance(item, str)}) == 3
        return [item for item in seen if not isinstance(item, str)]

    assert views(True) == views(False)
    assert {key for view in views(True) for key in view} == {"date", "turns"}


def test_an_online_gate_is_handed_one_session_at_a_time_and_hindsight_is_marked(bench):
    class Online:
        calls = 0

        def decide(self, chat):
            self.calls += 1
            return chat.user_messages == [FACTS[self.calls - 1]]

    class Hindsight:
        def decide_all(self, chats):
            return [chat is chats[-1] for chat in chats]

    results = permem_gen.gate("bench", "out", gate=[Online, Hindsight], progress=False)
    assert [(s.gate, s.hindsight, s.fnr.value, s.fpr) for s in results.gates] == [
        ("universal", False, 0, None),
        ("Online", False, 0, None),
        ("Hindsight", True, 5 / 6, None),
    ]


def test_a_plugins_version_and_disabled_features_are_recorded_however_they_are_written(bench):
    attributes = {"version": 2, "disabled": "graphs", "library": "mine", "roles": ("user", "assistant")}
    (component,) = evaluate(memory=type("Odd", (Honest,), attributes)).components["memories"]
    assert (component.library, component.disabled) == ("2", ["graphs"])


def test_one_unlabelled_session_costs_only_that_users_oracle():
    write_bench(ann=[session("A"), session("B", memory_required=None)], bob=[session("A")])
    with pytest.raises(permem_gen.Unfinished, match="no oracle for this user"):
        evaluate(gate=["universal", "oracle"])
    assert len(rows("retention")) == 3


def test_turn_granularity_writes_one_exchange_at_a_time():
    write_bench(ann=[session("One.", "Two.", facts=[{"fact": "Two."}])])
    assert [retention(Honest, granularity=each).retention.value for each in ("session", "turn")] == [0, 1]


def test_the_examples_conform_and_can_be_scored(provider):
    provider.script = lambda call: "Yes." if "Otis" in call.text else "No."
    model = ["--model", "openai/scripted", "--api-base", provider.url]
    parts = ["--gate", MINE + "MentionsNumbers", "--gate", MINE + "AskTheModel", "--memory", MINE + "Sentences"]
    assert cli("check", *parts, "--memory", "raw", *model).exit_code == 0
    flags = ["--eviction", MINE + "LongestFirst", "--budget", 30, "--users", 1, "--out", "out"]
    result = cli("evaluate", "sample", *parts, *flags, *model)
    assert result.exit_code == 0
    assert all(0 < row["retention"] < 1 for row in rows("retention"))
    assert "AskTheModel (openai/scripted)" in result.stdout


def test_the_http_example_scores_like_raw(bench):
    example = ROOT / "examples/http_memory.py"
    with subprocess.Popen([sys.executable, example, "0"], stdout=subprocess.PIPE, text=True) as service:
        try:
            os.environ["MEMORY_URL"] = service.stdout.readline().strip()
            assert cli("check", "--memory", f"{example}:Remote").exit_code == 0
            results = evaluate(memory=[f"{example}:Remote", "raw"], budget=[2, 3])
        finally:
            service.kill()
    assert [score.retention.value for score in results.retention] == [11 / 21, 15 / 21] * 2


def test_modules_and_entry_points_are_found(bench, monkeypatch):
    Path("site/lab-1.dist-info").mkdir(parents=True)
    Path("site/lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1\n")
    Path("site/lab-1.dist-info/entry_points.txt").write_text("[permem_gen.gates]\nnever = lab_gates:Never\n")
    Path("site/lab_gates.py").write_text("class Never:\n    def decide(self, chat):\n        return False\n")
    monkeypatch.syspath_prepend("site")
    evaluate(gate=["never", "lab_gates:Never"])
    assert [(row["gate"], row["retention"]) for row in rows("retention")] == [("never", 0), ("lab_gates:Never", 0)]


def test_the_check_names_the_rule_that_is_broken():
    result = cli("check", "--memory", f"{__file__}:IgnoresDeletes", "--memory", f"{__file__}:SharesState")
    assert result.exit_code == 1
    assert "FAILED deletes the entry it is told to" in result.stdout
    assert "FAILED shares nothing between two instances" in result.stdout


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("class Gate:\n    def decide(self, chat):\n        return 1 / 0", 3, "division by zero (mine.py, line 3)"),
        ("class Gate:\n    def decide(self, chat):\n        return 'no'", 3, "must return True or False"),
        ("class Gate:\n    pass", 2, "with the method(s): decide or decide_all"),
        ("class Gates:\n    pass", 2, "has no class 'Gate'"),
        ("import not_installed", 2, "No module named 'not_installed' (mine.py, line 1)"),
    ],
)
def test_a_broken_plugin_gets_a_message_and_no_score(bench, source, status, message):
    Path("mine.py").write_text(source)
    result = cli("gate", "bench", "--gate", "mine.py:Gate", "--out", "out")
    assert (result.exit_code, message in result.stderr) == (status, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gate", "orakle"], "Did you mean 'oracle'?"),
        (["--judge", "lokal"], "Did you mean 'local'?"),
        (["--budget", 0], "'budget': should be greater than or equal to 1"),
        (["--memory", "snapshots:nowhere"], "no snapshots at 'nowhere'"),
        pytest.param(["--memory", "graphiti"], "needs a model with a context of 16,000", marks=pytest.mark.heavy),
        (["--memory", "rmm", "--granularity", "turn"], "whole sessions only"),
    ],
)
def test_a_job_that_cannot_run_is_refused_at_once(bench, flags, message):
    result = cli("evaluate", "bench", "--out", "out", *flags)
    assert (result.exit_code, message in result.stderr, Path("out").exists()) == (2, True, False)


def test_a_judge_is_a_plugin_like_any_other():
    class Lenient:
        def keeps(self, fact, entries):
            return [True] * len(entries)

    class Vague:
        def keeps(self, fact, entries):
            return ["maybe"] * len(entries)

    write_bench(ann=[session("Hello.", facts=[{"fact": "Keeps bees."}])])
    assert issubclass(Lenient, permem_gen.Judge)
    assert [evaluate(judge=judge).retention[0].retention.value for judge in ("verbatim", Lenient)] == [0, 1]
    with pytest.raises(permem_gen.Unfinished, match="Vague must return True or False"):
        evaluate(judge=Vague)
