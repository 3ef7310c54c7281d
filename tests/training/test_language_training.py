"""MemBuilder, Memory-R1 and MemFold, trained on a tiny Llama, and once on a real small model."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from benches import ROOT, evaluate, rows, session, train, weights_of, write_bench
from conftest import cli
from provider import error

import permem_gen

torch = pytest.importorskip("torch")

from permem_gen.training import stages
from permem_gen.training.curve import Log
from permem_gen.training.language import LanguageModel
from permem_gen.training.memfold import training as memfold
from permem_gen.training.memfold.memory import MemFold, loaded
from permem_gen.training.models import trained
from permem_gen.training.policy import rollouts
from permem_gen.training.policy.demonstrations import taught
from permem_gen.training.policy.training import ContributionTrainer
from permem_gen.training.policy.warm_up import PolicyModel

SHORT = {"most_reply_tokens": 128, "most_entry_chars": 8, "warm_up_rate": 0.02, "reward_rate": 0.01, "batch": 2}
KINDS = ["core", "episodic", "semantic", "procedural"]

pytestmark = pytest.mark.heavy


@pytest.fixture
def small(tiny):
    return {"base": tiny, "lora": SHORT, "steps": 3}


@pytest.fixture
def uneven_rewards(monkeypatch):
    """A tiny model never passes the format gate, so rollouts are paid for their first character instead."""

    async def play(reward_task, scene, replies):
        paid = {task: ord(reply[:1] or "a") % 7 / 7 for task, reply in replies.items()}
        return rollouts.RolloutReward(paid, {task: 4 if task == "semantic" else 1 for task in replies})

    monkeypatch.setattr(rollouts.RewardTask, "play", play)


def bees():
    """The user who is trained on sets a price, and then raises it."""
    old = {"id": "old", "type": "ongoing_state", "fact": "Honey costs 8.", "probing_question": "Price?", "answer": "8"}
    new = old | {"id": "new", "fact": "Honey costs 12.", "answer": "12", "supersedes": "old"}
    trait = {"fact": "Fears wasps.", "probing_question": "Fear?", "answer": "Wasps"}
    history = [session("I charge 8. I fear wasps.", facts=[old, trait]), session("Now it is 12.", facts=[new])]
    other = [session(f"Jam is {n}.", facts=[old | {"id": str(n), "fact": f"Jam costs {n}."}]) for n in (8, 9)]
    return write_bench(ann=history, bob=other)


def played(method, replies, **settings):
    """The outcome of each rollout of the second session."""
    found = []

    def imitate(policy, name, lessons):
        reward_task = {"membuilder": rollouts.MemBuilderTask, "memory-r1": rollouts.MemoryR1Task}[method](
            policy.context
        )
        scene = taught(policy.context, reward_task.writer, policy.context.users)[1]
        found.extend(policy.context.models.run(reward_task.play(scene, own) for own in replies))
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PolicyModel, "imitate", imitate)
        train(method, bees(), **settings)
    return found


def operations(*steps):
    return json.dumps({"operations": list(steps)})


def test_a_membuilder_rollout_is_paid_for_the_questions_that_it_leaves_answerable(small):
    idle = dict.fromkeys(KINDS, operations()) | {"core": '{"operation": "APPEND", "old_text": "", "text": ""}'}
    good = idle | {"semantic": operations({"operation": "UPDATE", "text": "Honey costs 12."})}
    erasing = good | {"core": '{"operation": "REWRITE", "old_text": "", "text": "Likes honey."}'}
    broken = idle | {"semantic": good["semantic"][:-1]}
    wordy = good | {"core": json.dumps({"operation": "APPEND", "old_text": "", "text": "buzz " * 500})}
    episodes = idle | {"episodic": operations(*({"operation": "ADD", "text": f"Day {n}: 12."} for n in (1, 2)))}
    outcomes = played("membuilder", [good, erasing, broken, wordy, episodes], **small)
    assert [[outcome.rewards[kind] for kind in KINDS] for outcome in outcomes] == [
        [1, 1, 1, 1],
        [0.5] * 4,  # the wasps are gone
        [0.5, 0.5, 0, 0.5],  # the price is not written, and the broken reply earns nothing
        [pytest.approx(0.2), 1, 1, 1],
        [1, 1, 1, 1],
    ]
    assert [[outcomes[n].weights[kind] for kind in KINDS] for n in (0, 4)] == [[1, 1, 4, 1], [1, 4, 1, 1]]


def test_a_memory_r1_rollout_is_paid_by_the_answerers_exact_match(small, provider):
    def answerer(call):
        if "jammed" in call.text:
            return error(400, "content_policy_violation")
        return json.dumps({"answer": "12." if "costs 12" in call.text else "About 12"})

    provider.script = answerer
    roles = {"answerer": {"model": "openai/scripted", "api_base": provider.url}}
    texts = ["Honey costs 12.", "Honey is dear.", "The hive is jammed."]
    replies = [{"r1_manage": operations({"operation": "UPDATE", "entry": 1, "text": text})} for text in texts]
    right, near, failed = played("memory-r1", replies, roles=roles, **small)
    assert (right.rewards, near.rewards, failed) == ({"r1_manage": 1}, {"r1_manage": 0}, None)


def test_the_warm_up_loss_is_on_the_teachers_reply_alone(small, monkeypatch):
    expected = []

    def one_lesson(policy, scenes):
        lesson = next(one for scene in scenes for one in scene.demonstrations.values() if not one.changes_nothing)
        prompt, reply = policy.ids(lesson), policy.language.reply_ids(lesson.reply)
        labels = torch.tensor([[-100] * len(prompt) + reply])
        expected.append(policy.language.model(input_ids=torch.tensor([prompt + reply]), labels=labels).loss.item())
        return [lesson] * 2

    monkeypatch.setattr(PolicyModel, "balanced", one_lesson)
    train("memory-r1", **small)
    losses = [point["figures"]["loss"] for point in rows("curve", "trained") if point["stage"] == "warm-up"]
    assert losses[0] == pytest.approx(expected[0], abs=1e-3)
    assert losses[-1] < losses[0]


def test_the_warm_up_has_two_extractions_of_something_for_each_of_nothing(small, monkeypatch):
    taught_tasks = Counter()
    monkeypatch.setattr(
        PolicyModel,
        "imitate",
        lambda _, name, lessons: taught_tasks.update((x.task, x.changes_nothing) for x in lessons),
    )
    train("memory-r1", **small | {"sessions": 40, "steps": 0})
    assert taught_tasks["r1_extract", True] == taught_tasks["r1_extract", False] // 2 > 5


def test_adrpo_standardises_each_kinds_rewards_and_weights_the_most_retrieved(small, uneven_rewards, monkeypatch):
    batches, score = [], ContributionTrainer._generate_and_score_completions

    def recording(trainer, inputs):
        batch = score(trainer, inputs)
        replies = zip(batch["completion_ids"], batch["completion_mask"].bool(), strict=True)
        texts = [trainer.processing_class.decode(ids[mask], skip_special_tokens=True) for ids, mask in replies]
        batches.append(([ord(text[:1] or "a") % 7 / 7 for text in texts], batch["advantages"].tolist()))
        return batch

    monkeypatch.setattr(ContributionTrainer, "_generate_and_score_completions", recording)
    train("membuilder", **small | {"steps": 1})
    [(paid, advantages)] = batches
    by_kind = torch.tensor(paid).view(4, 4)
    expected = (
        (by_kind - by_kind.mean(1, True)) / (by_kind.std(1, keepdim=True) + 1e-4) * torch.tensor([[1, 1, 4, 1]]).T
    )
    assert advantages == pytest.approx(expected.flatten().tolist(), abs=1e-4)
    assert max(map(abs, advantages[8:12])) > 2


def part_of(name):
    if "compressor" in name:
        return "last compressor parts" if any(p in name for p in ("layers.1", "projector", "scale")) else "compressor"
    return next((adapter for adapter in ("default", "temporary", "teacher", "ref") if f".{adapter}." in name), "base")


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("membuilder", {"warm-up": {"default"}, "reward": {"default"}}),
        ("memory-r1", {"warm-up": {"default"}, "reward": {"default"}}),
        (
            "memfold",
            {
                "writer": {"default"},
                "reconstruction": {"compressor", "last compressor parts"},
                "separation": {"compressor", "last compressor parts"},
                "reasoning": {"compressor", "last compressor parts", "temporary"},
                "reader": {"default", "last compressor parts"},
                "on-policy": {"default"},
            },
        ),
    ],
)
def test_gradients_reach_only_what_each_stage_trains(small, uneven_rewards, monkeypatch, method, expected):
    changed, reached, run, backward = {}, {}, stages.Stage.run, torch.Tensor.backward

    def watched(stage, *arguments):
        def recording(loss, *more, **options):
            backward(loss, *more, **options)
            found = {part_of(name) for name, p in stage._whole.named_parameters() if p.grad is not None}
            reached[stage._name] = reached.get(stage._name, set()) | found

        monkeypatch.setattr(torch.Tensor, "backward", recording)
        before = {name: parameter.detach().clone() for name, parameter in stage._whole.named_parameters()}
        run(stage, *arguments)
        after = dict(stage._whole.named_parameters())
        changed[stage._name] = {part_of(name) for name, old in before.items() if not old.equal(after[name])}

    monkeypatch.setattr(stages.Stage, "run", watched)
    train(method, **small)
    assert changed == reached == expected


@pytest.mark.parametrize(
    ("method", "stops"), [("membuilder", ["warm-up", "reward"]), ("memfold", ["reasoning", "reader", "on-policy"])]
)
@pytest.mark.slow
def test_an_interrupted_training_resumes_to_the_same_weights(small, uneven_rewards, monkeypatch, method, stops):
    small |= {"checkpoint_seconds": 0, "steps": 4}
    train(method, out="whole", **small)
    steps, step = [], Log.step

    def interrupting(log, stage, number, *rest):
        steps.append((stage, number))
        if stage in stops and number == 3 and steps.count((stage, number)) == 1:
            raise KeyboardInterrupt
        step(log, stage, number, *rest)

    monkeypatch.setattr(Log, "step", interrupting)
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            train(method, **small)
    train(method, **small)
    assert len(steps) == len(set(steps)) + len(stops)
    assert weights_of("trained") == weights_of("whole")


@pytest.mark.parametrize("method", [pytest.param("membuilder", marks=pytest.mark.slow), "memory-r1"])
def test_a_trained_policy_reloads_as_it_was_saved_and_scores_the_same_anywhere(small, monkeypatch, method):
    kept, save = [], PolicyModel.save
    monkeypatch.setattr(PolicyModel, "save", lambda policy: (kept.append(policy.language), save(policy)))
    train(method, **small)
    shutil.move("trained", "moved")
    reloaded = LanguageModel.trained(small["base"], Path("moved/models/fold-1"))
    fresh = LanguageModel.untrained(small["base"], 8, 0)
    ours, theirs, base = (model.log_probs([model.embed([5, 6])], [[7, 8]])[0] for model in (*kept, reloaded, fresh))
    assert ours.equal(theirs) and not ours.allclose(base)

    scored = [evaluate("sample", out, memory=f"{method}:moved", users=1, sessions=3) for out in ("one", "other")]
    assert scored[0].retention == scored[1].retention and scored[0].failures == []
    (usage,) = scored[0].usage
    assert usage.model.startswith(f"trained/{method}-") and usage.calls == usage.good_replies >= 3


@pytest.mark.slow
def test_memfold_reloads_and_is_scored_by_its_probes_with_both_controls(small, monkeypatch):
    kept, measured = [], memfold._measured
    monkeypatch.setattr(memfold, "_measured", lambda *given: (kept.append(given[1]), measured(*given))[1])
    train("memfold", memfold={"vectors": 5}, **small)

    def belief(model):
        soft = model.compressor([model.states(["Keeps bees."]), model.states(["Fears wasps."])])
        return len(soft), model.likelihoods([model.from_soft(soft, "Fear?")], ["Wasps"])

    assert belief(kept[-1]) == belief(loaded(trained(Path("trained/models/fold-1")))[0])
    assert belief(kept[-1])[0] == 5

    flags = ["--memory", "memfold:trained", "--memory", "raw", "--users", 1, "--sessions", 8, "--budget", 30]
    printed = cli("evaluate", "sample", *flags, "--judge", "verbatim", "--out", "out").stdout
    assert "Probe accuracy" in printed and "Its budget is its 5 vectors" in printed
    soft = [(row["gate"], row["budget"], row["retention"]) for row in rows("retention") if row["memory"] != "raw"]
    assert soft == [("universal", 5, None), ("oracle", 5, None)]
    (scored,) = [user for user in permem_gen.load("sample") if user.id in {row["user"] for row in rows("probes")}]
    facts = [fact.id for s in scored.sessions[:8] for fact in s.gt_memory]
    assert sorted(row["fact_id"] for row in rows("probes")) == sorted(facts * 2)
    assert cli("report", "sample", "--results", "out", "--out", "report.html").exit_code == 0


def test_each_control_of_a_soft_memory_is_given_its_own_vectors(small, monkeypatch):
    async def write(memory, chat):
        memory._latents = (memory._latents or "") + chat.transcript

    async def choose(memory, vectors, question, options):
        return next((n for n, option in enumerate(options) if option in (vectors or "")), options.index(max(options)))

    train("memfold", **small | {"steps": 0})
    monkeypatch.setattr(MemFold, "write", write)
    monkeypatch.setattr(MemFold, "choose", choose)
    facts = [{"id": answer, "fact": answer, "answer": answer} for answer in ("ash", "beech", "cedar", "yew")]
    write_bench(ann=[session("ash", facts=facts)], bob=[session("beech", facts=facts)])
    evaluate(memory="memfold:trained", users=1)
    right = {name: [row["fact_id"] for row in rows("probes") if row[name]] for name in ("own", "shuffled", "empty")}
    assert right == {"own": ["ash"], "shuffled": ["beech"], "empty": ["yew"]}


def test_a_named_teacher_sees_no_reference_memory_and_is_imitated(small, provider):
    brief = {"operation": "ADD", "text": "Bees."}
    provider.script = lambda call: operations(brief) if "operations" in call.schema["properties"] else None
    small["lora"] = SHORT | {"most_reply_tokens": 160, "rollouts": 2}
    training = train("membuilder", bees(), model="openai/scripted", api_base=provider.url, **small | {"steps": 1})
    teaching = [call.text for call in provider.calls if call.text.startswith("You keep")]
    assert len(teaching) == 2 * 2 * 4
    assert not any(secret in text for text in teaching for secret in ("Honey costs", "Price?"))
    assert {row.stage for row in training.usage} == {"teacher", "reward"}


def test_a_folder_that_an_editor_saved_scores_the_same_and_one_without_its_prompts_is_refused(small):
    train("memory-r1", bees(), **small | {"steps": 1})
    before = evaluate(memory="memory-r1:trained").retention
    for path in [*Path("trained").rglob("*.json"), *Path("trained").rglob("*.jinja")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    shutil.move("trained", "saved: a copy")
    [after] = evaluate(out="again", memory="memory-r1:saved: a copy").retention
    assert after.total == before[0].total
    shutil.rmtree("saved: a copy/models/fold-1/prompts/memory")
    with pytest.raises(permem_gen.InputError, match=r"prompts in .* are missing or changed"):
        evaluate(memory="memory-r1:saved: a copy")


def test_sessions_that_cannot_be_rewarded_are_found_before_any_training(small):
    with pytest.raises(permem_gen.InputError, match=r"past lora\.most_reply_tokens"):
        train("memory-r1", bees(), **small | {"lora": {"most_reply_tokens": 4}})
    assert train("memory-r1", bees(), **small | {"lora": {"most_reply_tokens": 4, "reward_steps": 0}}).finished


def test_a_wrong_base_is_explained_and_the_folder_can_be_used_again(small):
    Path("empty").mkdir()
    result = cli("train", "memfold", "sample", "--base", "empty", "--out", "trained")
    assert result.exit_code == 2 and "Cannot load the base model" in result.stderr
    assert train("memory-r1", **small).finished


@pytest.mark.parametrize("method", ["membuilder", "memfold"])
@pytest.mark.slow
def test_the_gpu_settings_run_on_a_tiny_model(small, method):
    small |= {"steps": 1, "memfold": {"heads": 1} if method == "memfold" else None}
    training = train(method, bees(), config=ROOT / "examples/train_gpu.toml", **small)
    assert training.finished and training.settings["lora"]["activation_checkpointing"]


@pytest.mark.slow
def test_smollm2_learns_memory_r1s_format_from_the_reference_memories():
    lora = {"warm_up_steps": 8, "warm_up_rate": 0.003, "batch": 1, "reward_steps": 1, "rollouts": 2}
    training = train("memory-r1", bees(), lora=lora | {"most_reply_tokens": 32})
    first, last = training.stages["warm-up"]["loss"]
    assert last < first / 2


@pytest.mark.parametrize(
    ("method", "stages"),
    [("membuilder", {"teacher", "reward"}), ("memory-r1", {"teacher", "reward"}), ("memfold", {"teacher"})],
)
def test_a_dry_run_counts_the_calls_of_teacher_and_judge_and_loads_no_model(method, stages):
    estimate = train(method, model="openai/any", base="never/loaded", steps=2, dry_run=True)
    assert {line.stage for line in estimate.lines} == stages
