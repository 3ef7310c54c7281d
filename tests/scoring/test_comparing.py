"""Token budgets, work that is kept, and results that add up."""

import json
import math
import sys
from pathlib import Path

import pytest
from conftest import cli
from methods import fields, reply_by_field, shown
from provider import error

import permem_gen
from permem_gen.scoring.plugins import finding

LOGGED = """
class Logged(Notes):
    def __init__(self, tools, words=9):
        super().__init__(tools)
        self.words = words

    def note(self, chat):
        with open("writes", "a") as log:
            print(self.words, self.tools.token_budget, file=log)
        return " ".join(chat.user_messages[0].split()[: self.words])
"""


def evaluate(out="out", **settings):
    defaults = {"gate": "universal", "judge": "verbatim", "budget": "none", "progress": False}
    return permem_gen.evaluate("bench", out, **defaults | settings)


def new_writes(**settings):
    """As a new process would make them."""
    finding._file_module.cache_clear()
    sys.modules.pop("neighbour", None)
    Path("writes").write_text("")
    evaluate(**settings)
    return sorted(Path("writes").read_text().splitlines())


def rows(name):
    return [json.loads(line) for line in Path(f"out/{name}.jsonl").read_text().splitlines()]


@pytest.fixture(autouse=True)
def files(small_bench, lab):
    lab(LOGGED)


def test_a_sweep_gives_tokens_held_retention_by_type_and_an_area():
    results = evaluate(memory="lab.py:Notes", token_budget=[6, 12, 48])
    assert [(s.budget, s.tokens_held, s.retention.value) for s in results.retention] == [
        (None, 6, 0.4),
        (None, 10.5, 0.7),
        (None, 15, 1.0),
    ]
    [curve] = results.curves
    assert curve.area.value == pytest.approx((0.55 * math.log(2) + 0.85 * math.log(4)) / math.log(8))
    frame = permem_gen.Results.load("out").frame()
    assert frame["retention"].to_list() == frame["user_profile"].to_list() == [0.4, 0.7, 1.0]
    assert frame["write_seconds"].min() > 0 and frame["cost"].null_count() == 3
    assert rows("entries")[0]["entries"] == ["My flat is 43."]


def test_packing_is_warned_of_under_entries_and_gains_nothing_under_tokens(lab):
    lab("class Joined(Notes):\n    def note(self, chat):\n        return ' '.join(chat.user_messages)\n", "joins.py")
    by_entries = evaluate(memory=["raw", "joins.py:Joined"], budget=2)
    assert by_entries.differences[0].difference.value == pytest.approx(0.3)
    assert any("favours the first" in note for note in by_entries.notes)
    by_tokens = evaluate(memory=["raw", "joins.py:Joined"], token_budget=16)
    assert by_tokens.differences[0].difference.value == 0
    assert not any("favours" in note for note in by_tokens.notes)


def test_only_what_is_new_is_written(lab):
    first = {"memory": ["lab.py:Logged"], "token_budget": [12]}
    assert new_writes(**first) == ["9 12"] * 8
    before = rows("retention"), rows("facts"), permem_gen.Results.load("out").costs
    assert new_writes(**first) == []
    assert (rows("retention"), rows("facts"), permem_gen.Results.load("out").costs) == before
    assert new_writes(**first | {"token_budget": [12, 30]}) == ["9 30"] * 8
    assert new_writes(**first | {"memory": ["lab.py:Logged", "short=lab.py:Logged(words=2)"]}) == ["2 12"] * 8
    assert [(row["memory"], row["retention"]) for row in rows("retention")[:2]] == [
        ("lab.py:Logged", 0.7),
        ("short", 0),
    ]
    assert new_writes(**first, model="openai/another") == []
    lab(LOGGED + "\n# A comment.\nclass Another(Notes):\n    pass\n")
    assert new_writes(**first) == []
    assert len(new_writes(**first, fresh=True)) == 8


@pytest.mark.parametrize("edited", ["lab.py", "elsewhere/neighbour.py", "bench/ann/session_0001.json", "environment"])
def test_a_change_to_its_code_or_data_is_scored_anew(lab, edited, monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.syspath_prepend(Path("elsewhere").resolve())
    Path("elsewhere/neighbour.py").write_text("import os\nSIZE = ['Noted.', os.environ.get('MODE')]")
    lab("from neighbour import SIZE\nOTHER = ['Noted.']\n" + LOGGED)
    assert len(new_writes(memory="lab.py:Logged", users=1)) == 4
    if edited == "environment":
        monkeypatch.setenv("MODE", "terse")
    else:
        Path(edited).write_text(Path(edited).read_text().replace("Noted.", "I have noted it."))
    assert len(new_writes(memory="lab.py:Logged", users=1)) == 4


def test_two_plugins_whose_neighbours_share_a_name_are_refused(lab, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    for folder in ("v1", "v2"):
        Path(folder).mkdir()
        Path(folder, "lab_helper.py").write_text("")
        lab("import lab_helper", f"{folder}/lab.py")
    with pytest.raises(permem_gen.InputError, match=r"would get 'lab_helper' from .*v1"):
        evaluate(memory=["v1/lab.py:Notes", "v2/lab.py:Notes"])


def test_work_that_called_a_model_is_kept_for_that_model_alone(lab, provider):
    lab(
        "class Asks:\n    def __init__(self, tools):\n        self.ask = tools.ask\n\n"
        "    async def decide(self, chat):\n        return bool(await self.ask(chat.transcript))\n",
        "asks.py",
    )
    for model, calls in [("openai/a", 4), ("openai/b", 8), ("openai/a", 8)]:
        results = evaluate(gate="asks.py:Asks", users=1, model=model, api_base=provider.url)
        assert (len(provider.calls), results.components["gates"][0].model) == (calls, model)


@pytest.mark.parametrize(
    ("named", "said"),
    [("lab.py:Logged(wrds=2)", "Its parameters: words"), ("lab.py:Logged(words=two)", "straight quotes")],
)
def test_bad_parameters_are_refused(named, said):
    result = cli("evaluate", "bench", "--memory", named, "--out", "out")
    assert result.exit_code == 2 and said in result.output


def test_compare_ranks_with_paired_gaps_and_can_fail_a_build():
    evaluate("ours", memory=[{"use": "lab.py:Logged", "name": "notes"}, "raw"], token_budget=12)
    evaluate("theirs", memory=["raw", "short=lab.py:Logged(words=2)"], token_budget=12)
    standings = permem_gen.compare("ours", "theirs").standings
    assert [(s.rank, s.memory, s.folder, s.cost) for s in standings] == [
        (1, "notes", "ours", None),
        (2, "raw", "ours", 0),
        (3, "short", "theirs", None),
    ]
    assert [s.behind_first and s.behind_first.value for s in standings] == [None, pytest.approx(-0.3), -0.7]
    assert cli("compare", "ours", "theirs", "--fail-under", 0.4).exit_code == 0
    failed = cli("compare", "ours", "theirs", "--fail-under", 0.5)
    assert failed.exit_code == 1 and "raw behind universal retains 0.400 at 12 tokens" in failed.output


@pytest.mark.parametrize(
    ("other", "said"),
    [
        ({"sessions": 2}, "the benchmark"),
        ({"protocol": "reference"}, "the protocol"),
        ({"judge": "no.py:No"}, "the judge"),
    ],
)
def test_compare_refuses_what_was_not_scored_alike(other, said):
    Path("no.py").write_text("class No:\n    def keeps(self, fact, entries):\n        return [False] * len(entries)\n")
    evaluate("ours"), evaluate("theirs", **other)
    result = cli("compare", "ours", "theirs")
    assert result.exit_code == 2 and f"differ in {said}" in result.output


def test_probes_have_controls_a_depth_and_their_answers(provider):
    def answer(call):
        notes, thing = shown(call).split("Question: Which ")
        return {"answer": notes.partition(f"{thing[:-1]} is ")[2][:3] or "unknown"}

    def grade(call):
        return {"verdict": shown(call).split()[-1] == shown(call).split()[-3]}

    reply_by_field(provider, answer=answer, verdict=grade)
    settings = {"token_budget": 8, "probe": True, "retrieve": 1, "users": 1, "model": "openai/scripted"}
    [score] = evaluate(**settings, api_base=provider.url).retention
    accuracy = {name: estimate.value for name, estimate in score.probe_accuracy.items()}
    assert accuracy == {"own": 0.25, "shuffled": 0, "empty": 0, "full_history": 1, "bm25": 1}
    assert (rows("probes")[0]["expected"], rows("probes")[0]["answers"]["bm25"]) == ("13.", "13.")
    assert {shown(call).count("\n- ") for call in provider.calls if fields(call) == ["answer"]} == {0, 1, 8}

    usual = provider.script
    provider.script = lambda call: (
        error(400, "context_length_exceeded") if call.text.count("\n- ") == 8 else usual(call)
    )
    results = evaluate("short", **settings, api_base=provider.url)
    assert "full_history" not in results.retention[0].probe_accuracy and "too long" in results.notes[-1]


def test_the_rolling_summary_is_told_its_room_and_is_held_to_it(provider):
    reply_by_field(provider, statements={"statements": ["My locker is 13.", "My seat is 23.", "My bus is 33."]})
    evaluate(memory="summary", token_budget=12, users=1, sessions=2, model="openai/scripted", api_base=provider.url)
    assert "may have 8 words" in provider.calls[0].text
    assert "Summary so far:\n- My seat is 23.\n- My bus is 33.\n" in shown(provider.calls[1])
    assert rows("retention")[0]["tokens_held"] == 12
