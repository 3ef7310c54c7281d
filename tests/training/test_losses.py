"""Each loss against a small case worked out independently."""

import math

import pytest

torch = pytest.importorskip("torch")

from permem_gen.training import losses
from permem_gen.training.icml.agent import Recall, SaveDecision
from permem_gen.training.icml.heads import Heads
from permem_gen.training.icml.ppo import Batch, reward_of
from permem_gen.training.language import LanguageModel
from permem_gen.training.reranker.model import Reranker
from permem_gen.training.settings import IcmlSettings

pytestmark = pytest.mark.heavy


def leaf(values):
    return torch.tensor(values, requires_grad=True)


def test_the_clipped_surrogate_stops_pushing_past_the_clip():
    new = leaf([math.log(ratio) for ratio in (1.5, 1.5, 0.5, 1.1)])
    loss = losses.clipped_loss(new, torch.zeros(4), torch.tensor([2.0, -2.0, -1.0, 1.0]))
    assert loss.tolist() == pytest.approx([-2.4, 3.0, 0.8, -1.1])
    loss.sum().backward()
    assert new.grad.tolist() == pytest.approx([0, 3.0, 0, -1.1])


def test_generalised_advantages():
    errors = [1 + 0.99 * 0.2 - 0.5, 0 + 0.99 * 0.4 - 0.2, 2 - 0.4]
    expected = [sum((0.99 * 0.95) ** n * error for n, error in enumerate(errors[start:])) for start in range(3)]
    assert losses.generalised_advantages([1, 0, 2], [0.5, 0.2, 0.4]) == pytest.approx(expected)


def test_the_rerankers_scores_and_loss():
    reranker = Reranker(2)
    reranker.of_query.data, reranker.of_entry.data = torch.tensor([[0, 1.0], [0, 0]]), torch.tensor([[0, 0], [2.0, 0]])
    # The query becomes (3, 2), and the entries (1, 2) and (0, 1).
    assert reranker(torch.tensor([1.0, 2]), torch.eye(2)).tolist() == [7, 2]
    log_probs = losses.ranking_log_probs(torch.tensor([2.0, 1, 5]).log())
    assert log_probs.exp().tolist() == pytest.approx([2 / 8, 1 / 6, 1])
    loss = losses.reinforce_loss(log_probs[:2], torch.tensor([1, -1]), baseline=0.5)
    assert loss.item() == pytest.approx(-0.5 * math.log(2 / 8) + 1.5 * math.log(1 / 6))


def test_gated_distillation_reaches_only_the_student_and_not_through_the_gate():
    student, teacher = leaf([[-1.0, -0.5, -9.0]]), leaf([[-0.8, -1.5, 0.0]])
    loss = losses.gated_distillation(student, teacher, torch.tensor([[True, True, False]]))
    gates = [1 / (1 + math.exp(-1)), 1 / (1 + math.exp(5))]
    assert loss.item() == pytest.approx((0.2 * gates[0] - gates[1]) / 2)
    loss.backward()
    assert student.grad.tolist() == [pytest.approx([-gates[0] / 2, -gates[1] / 2, 0])]
    assert teacher.grad is None


def test_the_compressors_warm_up_terms():
    soft = torch.tensor([[[2.0, 0], [2, 0]], [[24, 0], [24, 14]], [[0, 1], [0, 3]]])
    # Only the first two means, at a cosine of 24/25, are nearer than a cosine of 0.8.
    assert losses.separation_loss(soft).item() == pytest.approx((0.4**0.5 - 0.08**0.5) / 3)
    assert losses.alignment_loss(soft, torch.tensor([[1.0, 0]] * 3)).item() == pytest.approx((0 + 0.04 + 1) / 3)
    assert losses.gram_loss(torch.tensor([[[3.0, 4], [5, 0]]])).item() == pytest.approx(2 * 0.6**2 / 4)


def plan(action, worth, fullness=1.0):
    return SaveDecision(torch.zeros(4), action, math.log(0.5), 0.0, None, fullness, worth)


def test_the_delayed_reward_and_the_storage_cost():
    used = plan(1, 1.0, fullness=0.5)
    assert reward_of(used, IcmlSettings()) == pytest.approx(1 - 0.3)
    used.first_use = Recall(None, 1, 0, 0, None, used, quality=0.8)
    assert reward_of(used, IcmlSettings()) == pytest.approx(1 + 0.4 - 0.3)
    assert reward_of(used, IcmlSettings(delayed_weight=0)) == pytest.approx(1 - 0.3)
    used.first_use.quality = None
    assert reward_of(used, IcmlSettings()) is reward_of(plan(1, None), IcmlSettings()) is None


def test_ppos_loss_and_that_each_heads_reward_reaches_only_that_head():
    heads = Heads(1)
    loss = Batch([[plan(1, 1.0), plan(0, 1.0), plan(1, None)]], [], IcmlSettings()).loss(heads)
    gains = [0.4 + 0.99 * 0.95 * -0.5, -0.5]
    actor, critic = -sum(gains) / 2, sum(gain**2 for gain in gains) / 2
    assert loss.item() == pytest.approx(actor + 0.5 * critic - 0.05 * math.log(2) + math.log(2))
    loss.backward()
    assert {name for name, p in heads.named_parameters() if p.grad is not None} == {"planner.weight", "planner.bias"}

    heads.zero_grad()
    offered = torch.tensor([[0.3, 0, 0, 1]] + [[0.0] * 4] * 7)  # as likely as no memory
    loss = Batch([], [[Recall(offered, 1, math.log(0.5), 0.0, None, None, 1.0)]], IcmlSettings()).loss(heads)
    assert loss.item() == pytest.approx(-1 + 0.5 - 0.05 * math.log(2))
    loss.backward()
    assert {name.split(".")[0] for name, p in heads.named_parameters() if p.grad is not None} == {"pairs", "trigger"}


def test_log_probs_in_a_padded_batch_are_those_of_each_reply_alone(tiny):
    language = LanguageModel.untrained(tiny, 4, 0)
    prompts, replies = [[5, 6, 7, 8, 9], [10, 11]], [[12, 1], [13, 14, 15, 1]]
    log_probs, mask = language.log_probs(list(map(language.embed, prompts)), replies)
    for prompt, reply, found, real in zip(prompts, replies, log_probs, mask, strict=True):
        labels = torch.tensor([[-100] * len(prompt) + reply])
        alone = language.model(input_ids=torch.tensor([prompt + reply]), labels=labels).loss
        assert -found[real].mean().item() == pytest.approx(alone.item(), abs=1e-5)
