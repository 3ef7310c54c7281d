"""`train`, and the scoring of what it wrote, for the methods that train no language model."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from benches import evaluate, rows, session, train, weights_of, write_bench
from conftest import cli, start
from provider import error

import permem_gen
from permem_gen import InputError
from permem_gen.training.models import digest_of

USERS = permem_gen.load("sample").user_ids


def retention(results):
    return {score.memory: score.retention.value for score in results.retention}


@pytest.fixture(scope="module")
def amac(tmp_path_factory):
    folder = tmp_path_factory.mktemp("amac")
    permem_gen.train("amac", "sample", folder, progress=False)
    return folder


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.slow
def test_trained_amac_retains_more_than_untrained_and_than_raw_and_evicts_better(amac):
    scores = retention(evaluate("sample", memory=["raw", "amac", f"amac:{amac}"], budget=30, judge="local-1"))
    assert scores[f"amac:{amac}"] > max(scores["raw"], scores["amac"]) + 0.05
    evicting = evaluate("sample", "evicting", eviction=f"amac:{amac}", budget=30, judge="local-1")
    assert retention(evicting)["raw"] > scores["raw"] + 0.05
    assert evicting.usage == []


@pytest.mark.slow
def test_trained_icml_retains_more_than_untrained_and_than_raw(torch):
    training = train("icml", users=8, sessions=40, folds=2, icml={"rounds": 30})
    before, after = training.left_out["untrained"], training.left_out["trained"]
    assert all(after[name] > before[name] for name in ("planner_reward", "trigger_reward"))
    results = evaluate("sample", memory=["raw", "icml", "icml:trained"], budget=30, judge="local-1")
    scores = retention(results)
    assert scores["icml:trained"] > max(scores["raw"], scores["icml"])
    assert {row["user"] for row in rows("retention")} == {"u01", "u02", "u03", "u05"}  # the test users, and two more
    assert "icml:trained has learned from 4 of these users, so nothing is scored on them." in results.notes


def test_a_user_is_scored_by_the_model_that_left_them_out_in_any_copy(amac):
    shutil.copytree(amac, "marked")
    training = json.loads(Path("marked/training.json").read_text())
    assert [split["left_out"] for split in training["splits"]] == [USERS[n : n + 2] for n in (0, 2, 4, 6)] + [[]]
    for model in ("fold-1", "fold-3", "fold-4", "whole"):
        path = Path("marked/models", model, "weights.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 9}))  # these admit nothing
    training["weights"] = digest_of(Path("marked"), training["saved"])
    Path("marked/training.json").write_text(json.dumps(training))
    sample = permem_gen.load("sample")
    copies = {f"renamed{n}": [s.model_dump(mode="json") for s in sample[USERS[n]].sessions[:12]] for n in (0, 2)}
    write_bench(**copies, stranger=[session("I always keep bees.", facts=[{"fact": "I always keep bees."}])])
    evaluate(memory="amac:marked", judge="local-1")
    assert {row["user"] for row in rows("retention") if row["retention"]} == {"renamed2"}


def test_what_a_model_learns_does_not_depend_on_the_users_it_leaves_out(torch):
    sample = permem_gen.load("sample")
    first, second, kept = ([s.model_dump(mode="json") for s in sample[USERS[n]].sessions[:8]] for n in range(3))
    write_bench("one", a=first, b=kept)
    write_bench("other", a=second, b=kept)
    for method in ("amac", "icml", "rmm"):
        train(method, "one", f"{method}-one", steps=3)
        train(method, "other", f"{method}-other", steps=3)
        assert weights_of(f"{method}-one") == weights_of(f"{method}-other")


@pytest.mark.slow
def test_a_killed_training_resumes_to_the_same_weights_and_curve(torch):
    Path("config.toml").write_text("checkpoint_seconds = 0\ncross_fit = false\n[icml]\nrounds = 25")
    command = ["train", "icml", "sample", "--users", 2, "--sessions", 12, "--config", "config.toml", "--out"]
    with start(*command, "killed") as process:
        while not list(Path("killed").glob("models/*/checkpoints/ppo/checkpoint-*/trainer_state.json")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert "is not finished" in cli("evaluate", "sample", "--memory", "icml:killed", "--out", "out").stderr
    Path("killed/models/fold-1/checkpoints/ppo/checkpoint-96").mkdir(exist_ok=True)  # one that was cut off
    resumed, whole = cli(*command, "killed"), cli(*command, "whole")
    assert weights_of("killed") == weights_of("whole") != {}
    assert rows("curve", "killed") == rows("curve", "whole")
    assert resumed.stdout.replace("killed", "whole") == whole.stdout
    assert "model 1 of 1 | " in whole.stderr
    assert not list(Path("killed").rglob("checkpoints"))


@pytest.mark.slow
def test_the_delayed_reward_can_be_left_out_and_online_learning_keeps_to_one_user(torch):
    command = ["train", "icml", "sample", "--users", 2, "--sessions", 12, "--steps", 4, "--json", "--out"]
    ablated = json.loads(cli(*command, "ablated", "--no-delayed-reward").stdout)
    full = json.loads(cli(*command, "full").stdout)
    assert ablated["stages"]["ppo"]["planner_reward"][0] < full["stages"]["ppo"]["planner_reward"][0]

    train("icml", steps=4, icml={"online_rate": 0.2})
    saved = weights_of("trained")
    evaluate("sample", memory=["icml:trained", "icml-online:trained"], judge="local-1", users=3, sessions=20)
    kept = {(row["memory"], row["user"]): row["kept"] for row in rows("retention")}
    assert any(kept["icml:trained", user] != kept["icml-online:trained", user] for _, user in kept)
    alone = [s.model_dump(mode="json") for s in permem_gen.load("sample")[USERS[3]].sessions]
    write_bench(**{USERS[3]: alone})
    evaluate(out="alone", memory="icml-online:trained", judge="local-1", sessions=20)
    assert rows("retention", "alone")[0]["kept"] == kept["icml-online:trained", USERS[3]]
    assert weights_of("trained") == saved


@pytest.mark.parametrize("memory", ["amac", "icml", "icml-online"])
def test_the_untrained_forms_keep_the_protocol(torch, memory):
    result = cli("check", "--memory", memory)
    assert result.exit_code == 0 and "deletes the entry it is told to" in result.stdout, result.output


def test_the_reranker_learns_and_orders_rmms_search(torch, provider):
    training = train("rmm", sessions=20, steps=150, rmm={"learning_rate": 0.003})
    first, last = training.stages["reinforce"]["reward"]
    assert last > first
    model = {"model": "openai/scripted", "api_base": provider.url, "probe": True, "users": 1, "sessions": 8}
    evaluate("sample", memory="rmm", **model)
    provider.calls.clear()
    evaluate("sample", memory="rmm:trained", **model)
    assert any("Notes:" in call.text for call in provider.calls)  # the answerer is shown other entries


@pytest.mark.parametrize(
    ("method", "asked"),
    [
        ("amac", ["You judge what an AI assistant should remember"]),
        (
            "icml",
            ["You write a story backwards", "You judge what", "Reply to the user", "You rate an assistant's reply"],
        ),
        ("rmm", ["You turn a finished chat", "numbered notes"]),
    ],
)
def test_a_named_model_teaches_and_rewards_and_a_failed_call_is_on_record(torch, provider, method, asked):
    refused = "britches"  # in the left-out user's third session
    provider.script = lambda call: error(400, "content_policy_violation") if refused in call.text else None
    model = {"model": "openai/scripted", "api_base": provider.url, "steps": 2, "sessions": 4}
    training = train(method, **model)
    assert all(any(opening in call.text for call in provider.calls) for opening in asked)
    assert {(gap.user, gap.kind) for gap in training.failures} == {(USERS[0], "content_filter")}
    assert sum(row.calls for row in training.usage) == len(provider.calls)

    provider.calls.clear()
    Path("again").mkdir()
    shutil.copy("trained/journal.sqlite", "again")
    train(method, out="again", **model)
    assert all(refused in call.text for call in provider.calls)
    assert weights_of("again") == weights_of("trained")


@pytest.mark.parametrize("method", ["icml", "rmm"])
def test_a_stage_that_got_no_reward_fails_and_is_run_again(torch, provider, method):
    provider.script = lambda call: error(400, "context_length_exceeded", "maximum context length is 10 tokens")
    judge = {"model": "openai/scripted", "api_base": provider.url}
    settings = {"roles": {"answerer": judge, "judges": [judge]}, "steps": 2, "sessions": 4, "checkpoint_seconds": 0}
    with pytest.raises(permem_gen.PermemError, match="so it learned nothing"):
        train(method, **settings)
    assert json.loads(Path("trained/training.json").read_text())["failures"]
    provider.script = lambda call: None
    train(method, **settings)
    train(method, out="clean", **settings)
    assert weights_of("trained") == weights_of("clean")


def test_the_printed_command_scores_at_the_budget_trained_for_and_another_is_noted():
    printed = cli("train", "amac", "sample", "--users", 2, "--sessions", 4, "--budget", 7, "--out", "my model").stdout
    command = shlex.split(printed.rpartition("permem-gen ")[2])
    assert "learned how much" not in cli(*command, "--users", 1, "--sessions", 4).stdout
    assert {row["budget"] for row in rows("retention", "my model-scores")} == {7}
    assert "at a budget of 7" in evaluate("sample", memory="amac:my model", users=1, sessions=4).notes[0]


def test_a_named_model_rates_for_amac_and_for_online_icml_only(torch, provider):
    model = {"model": "openai/scripted", "api_base": provider.url, "users": 1, "sessions": 3}
    train("amac", steps=1)
    assert evaluate("sample", memory=["amac:trained", "icml"], **model).usage == []
    for memory in ("amac", "icml-online"):
        results = evaluate("sample", memory, memory=memory, **model)
        assert results.components["memories"][0].model == "openai/scripted"
        assert sum(row.calls for row in results.usage) >= 7
    train("amac", out="asked", **model | {"users": 2})
    with pytest.raises(InputError, match="utility that openai/scripted gives"):
        evaluate("sample", memory="amac:asked")


def test_the_spending_cap_stops_training_and_a_higher_one_continues_it(provider):
    prices = {"openai/scripted": {"input": 100, "output": 0}}
    model = {"model": "openai/scripted", "api_base": provider.url, "prices": prices, "concurrency": 1}
    with pytest.raises(permem_gen.Unfinished, match="max-cost"):
        train("amac", max_cost=0.2, **model)
    paid = len(provider.calls)
    assert train("amac", max_cost=9, **model).finished
    assert 0 < paid < len(provider.calls) == len({call.text for call in provider.calls})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "amac", "sample", "--users", "1"], "two or more unrelated users"),
        (["train", "amac", "sample", "--base", "x"], "'base' does not apply to amac"),
        (["train", "amac", "sample", "--no-delayed-reward"], "'icml' does not apply to amac"),
        (["train", "amac", "sample", "--folds", "1"], "setting 'folds'"),
        (["train", "recurrence", "sample", "--steps", "1"], "recurrence takes only"),
        (["evaluate", "sample", "--memory", "amac:nowhere"], "nowhere has no training.json"),
        (["evaluate", "sample", "--memory", "amac:"], "is not a path"),
        (["evaluate", "sample", "--memory", "amak"], "Did you mean 'amac'"),
        (["evaluate", "sample", "--memory", "amac:trained", "--embedder", "other"], "trained with the embedder"),
        (["evaluate", "sample", "--memory", "amac:trained", "--engine", "ray"], "leave out --engine ray"),
        (["evaluate", "sample", "--memory", "amac:damaged"], "missing or changed"),
        (["evaluate", "seen", "--memory", "amac:trained"], "has learned from every user"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    train("amac", sessions=4)
    shutil.copytree("trained", "damaged")
    Path("damaged/models/fold-1/weights.json").unlink()
    write_bench("seen", other_name=[s.model_dump(mode="json") for s in permem_gen.load("sample")[USERS[0]].sessions])
    result = cli(*arguments, "--out", "out")
    assert (result.exit_code, message in result.stderr) == (2, True), result.output


def test_a_trained_folder_is_never_overwritten_or_mixed():
    first = train("amac")
    assert train("amac") == first
    with pytest.raises(InputError, match="differs in: budget, data"):
        train("amac", budget=9, sessions=7)
    with pytest.raises(InputError, match="has other files"):
        train("amac", out="trained/models")


def test_amac_and_the_rest_of_the_toolkit_run_without_the_train_extra():
    program = """
import sys
sys.modules.update(dict.fromkeys(["transformers", "peft", "trl", "llguidance"]))
import permem_gen
quiet = {"users": 2, "sessions": 4, "progress": False}
permem_gen.train("amac", "sample", "trained", **quiet)
permem_gen.evaluate("sample", "out", memory=["raw", "amac:trained"], **quiet)
permem_gen.rewards.exact_match("a", "b")
import permem_gen.release.exporting
assert "torch" not in sys.modules
permem_gen.train("icml", "sample", "other")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "InputError: icml needs the 'train' extra" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("method", ["amac", pytest.param("icml", marks=pytest.mark.heavy)])
def test_a_token_budget_teaches_which_sentences_to_keep(method):
    def history(name, *things):
        said = "Hello, {0} here. My {1} is number 12. Could you explain how tides work?"
        facts = ({"id": thing, "fact": f"My {thing} is number 12.", "answer": "12"} for thing in things)
        return [session(said.format(name, fact["id"]), facts=[fact]) for fact in facts]

    write_bench(ann=history("Ann", "locker", "seat", "bus"), bob=history("Bob", "flat", "tram", "desk", "room"))
    command = ["train", method, "bench", "--budget", "none", "--token-budget", 28, "--steps", 8, "--out", "trained"]
    Path("config.toml").write_text("cross_fit = false")
    scoring = shlex.split(cli(*command, "--config", "config.toml").stdout.rpartition("permem-gen ")[2])
    assert (
        "learned how much" not in cli(*scoring, "--memory", "raw", "--gate", "universal", "--judge", "verbatim").stdout
    )
    kept = {row["memory"]: row["retention"] for row in rows("retention", "trained-scores")}
    assert kept == {f"{method}:trained": 1, "raw": 0.4}
    assert any("at a budget of 28 tokens" in note for note in evaluate(memory=f"{method}:trained").notes)
