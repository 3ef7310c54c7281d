"""Policies that point at sentences, and MemFold's vectors that start from words, on a tiny Llama."""

# ruff: noqa: E402

import shutil
from pathlib import Path

import pytest
from benches import ROOT, evaluate, session, train, write_bench
from pydantic import BaseModel

import permem_gen

torch = pytest.importorskip("torch")

from permem_gen.llm.forms import json_schema, list_of, narrowed, one_of
from permem_gen.scoring.inputs import read_inputs
from permem_gen.training.language import LanguageModel
from permem_gen.training.memfold.answer_loss import answer_losses
from permem_gen.training.memfold.memory import loaded
from permem_gen.training.models import policy_prompts, trained
from permem_gen.training.pointing import systems
from permem_gen.training.pointing.pointer import Pointer
from permem_gen.training.pointing.scenes import Chooser
from permem_gen.training.pointing.training import PointingPolicy
from permem_gen.training.settings import TrainSettings

pytestmark = pytest.mark.heavy

POINTING = {"enabled": True, "batch": 2, "warm_up_steps": 40, "warm_up_rate": 0.02, "reward_steps": 2, "rollouts": 4}


def honey():
    """Each user sets a price, raises it, and names a fear. The rest is small talk."""

    def history(name, old=7, new=13):
        def price(amount, **more):
            fact = f"{name}'s honey costs {amount}."
            asked = {"probing_question": "Price?", "answer": str(amount)}
            return {"id": str(amount), "type": "ongoing_state", "fact": fact} | asked | more

        fear = {"id": "fear", "fact": f"{name} fears wasps.", "probing_question": "Fear?", "answer": "Wasps"}
        return [
            session(f"Hello there. My honey costs {old}. Any advice for {name}?", facts=[price(old)]),
            session(f"Hello there. Any advice for {name}?"),
            session(
                f"I fear wasps. My honey costs {new}. Any advice for {name}?",
                facts=[fear, price(new, supersedes=str(old))],
            ),
        ]

    return write_bench(ann=history("Ann"), bob=history("Bob"))


@pytest.mark.parametrize(
    ("method", "held"),
    [
        ("memory-r1", ["My honey costs 13.", "I fear wasps."]),
        pytest.param(
            "membuilder",
            ["[semantic] My honey costs 7.", "[core] I fear wasps.", "[semantic] My honey costs 13."],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_policy_learns_which_sentences_to_keep_and_copies_them_whole(tiny, monkeypatch, method, held):
    listed, write = [], systems.SentenceNotes.write

    async def watched(memory, chat):
        await write(memory, chat)
        listed[:] = [entry.text for entry in await memory.entries()]

    budget = {"budget": "none", "token_budget": 100}
    training = train(method, honey(), base=tiny, pointing=POINTING, **budget)
    assert training.left_out["untrained"]["precision"] < training.left_out["trained"]["precision"]
    monkeypatch.setattr(systems.SentenceNotes, "write", watched)
    results = evaluate(memory=f"{method}:trained", **budget)
    assert [entry for entry in listed if "Bob" not in entry] == held  # it has never seen that name
    assert results.failures == [] and not any("learned how much" in note for note in results.notes)


def test_the_reward_is_what_stays_answerable_less_the_share_of_the_budget_written(tiny, monkeypatch):
    paid = []

    def reinforce(policy, scenes):
        for keep in (["No"] * 3, ["No", "Yes", "No"], ["Yes"] * 3):
            chooser = Chooser(policy.player.ask, lambda *_, keep=keep: {"keep": keep, "operation": ["add"]})
            paid.extend(policy.player.context.models.run([policy._reward(scenes[0], chooser)]))

    monkeypatch.setattr(PointingPolicy, "reinforce", reinforce)
    train("memory-r1", honey(), base=tiny, pointing=POINTING, steps=0, budget=10)
    assert paid == pytest.approx([0, 1 - 0.4 * 0.1, 1 - 0.4 * 0.3])


@pytest.mark.slow
def test_rewards_alone_teach_a_policy_to_keep_the_facts(tiny):
    rewarded = POINTING | {"warm_up_steps": 0, "reward_steps": 30, "reward_rate": 0.02}
    first, last = train("membuilder", honey(), base=tiny, pointing=rewarded, budget=6).stages["reward"]["reward"]
    assert last > first + 0.1


def test_reading_in_two_parts_gives_the_whole_models_odds(tiny):
    language = LanguageModel.untrained(tiny, 2, 0, top_layers=1)
    words = ("and", "the")
    form = json_schema(narrowed(BaseModel, word=list_of(one_of(words), 2)))
    for trained_layers in (0, 1):
        pointer = Pointer(language, trained_layers)
        question = pointer.question([{"role": "user", "content": "Pick.\nBees?\nWasps?"}], form)
        assert [language.text(question.ids[: end + 1]).split()[-1] for end in question.line_ends] == ["Bees?", "Wasps?"]
        logits = language.model(input_ids=torch.tensor([question.ids])).logits[0, list(question.line_ends)]
        expected = logits[:, language.ids(" and the")].log_softmax(dim=-1)
        assert pointer.log_probs(question)["word"].allclose(expected, atol=1e-5)

    opening, prompts, replies = language.embed([5, 6, 7]), [language.embed([8]), language.embed([9, 10])], [[3], [4, 5]]
    whole, mask = language.log_probs([torch.cat([opening, prompt]) for prompt in prompts], replies)
    continued, _ = language.log_probs(prompts, replies, after=language.read(opening[2:], language.read(opening[:2])))
    assert continued[mask].allclose(whole[mask], atol=1e-5)


def test_memfolds_vectors_start_from_the_newest_telling_words_and_are_set_against_a_strangers(tiny):
    settings = {"config": ROOT / "examples/train_cpu.toml", "memfold": {"vectors": 8, "heads": 1}, "steps": 1}
    train("memfold", honey(), base=tiny, **settings)
    model, _ = loaded(trained(Path("trained/models/fold-1")))
    soft = model.compressor([model.states(["I keep many bees in Kent."]), model.states(["I fear the wasps."])])
    nearest = torch.cdist(soft, model.backbone.get_input_embeddings().weight).argmin(dim=1)
    assert nearest.tolist() == model.language.ids(" keep many bees Kent. fear wasps.")[-8:]

    splits = permem_gen.load("bench").splits
    losses = answer_losses(Path("trained"), "bench", splits["bob"])
    assert losses["shuffled less own"].value == pytest.approx(losses["shuffled"].value - losses["own"].value)
    assert losses["own"] != losses["shuffled"]
    with pytest.raises(permem_gen.InputError, match="has learned from ann"):
        answer_losses(Path("trained"), "bench", splits["ann"])


def test_a_changed_prompt_is_another_job_and_must_end_with_its_sentences(tiny):
    settings = {"base": tiny, "pointing": POINTING, "steps": 0}
    train("membuilder", honey(), **settings)
    shutil.copytree(ROOT / "prompts", "prompts")
    point = Path("prompts/reader/point.jinja")
    point.write_text(point.read_text().replace("{% endfor %}", "{% endfor %}\nAnswer each."))
    with pytest.raises(permem_gen.InputError, match=r"differs in: .*reader/point"):
        train("membuilder", "bench", prompts="prompts", **settings)
    with pytest.raises(permem_gen.InputError, match="must end with a line for each"):
        permem_gen.train("membuilder", "bench", "other", prompts="prompts", progress=False, **settings)
    with pytest.raises(permem_gen.InputError, match="finished `train memfold`"):
        answer_losses(Path("trained"), "bench", "test")


def test_the_shuffled_control_is_never_a_twins_memory():
    inputs = read_inputs("reference", None, {"memory": ["memfold"], "split": "validation"}, with_memories=True)
    strangers = [inputs._stranger_to(rank).id for rank in range(4)]
    assert strangers == ["noemie-kieffer-a"] * 2 + ["camille-desrosiers-a"] * 2


def test_a_copy_of_the_prompts_leaves_a_writing_policy_its_short_ones():
    shutil.copytree(ROOT / "prompts", "prompts")
    copied = TrainSettings(prompts="prompts")
    assert policy_prompts(copied).hashes == policy_prompts(TrainSettings()).hashes
    Path("prompts/learn/memory/r1_extract.jinja").write_text("{% block user %}Mine{% endblock %}")
    assert policy_prompts(copied).render("memory/r1_extract", {}) == [{"role": "user", "content": "Mine"}]


def test_a_named_model_is_refused():
    with pytest.raises(permem_gen.InputError, match="Name no model"):
        train("memory-r1", pointing=POINTING, model="openai/any")
