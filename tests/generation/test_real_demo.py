"""The whole graph on a real, small model."""

import pytest
from conftest import cli

import permem_gen
from permem_gen.auditing.checks.parsed import gist


@pytest.mark.slow
def test_a_real_small_model_generates_a_valid_benchmark():
    plan = {"before_shift": {"sessions": 4}, "long_horizon_domains": 1, "transient_domains": 1, "months_per_anchor": 12}
    result = permem_gen.generate(
        "run",
        preset="demo",
        model="local/smollm2-360m",
        plan=plan,
        dialogue={"redos": 0},
        progress=False,
    )
    (user,) = permem_gen.load("run")
    assert result.state == "finished"
    assert {session.memory_required for session in user.sessions} == {True, False}
    assert result.grounded_facts == len(user.facts) > 0
    for session in user.sessions:
        for fact in session.gt_memory:
            assert gist(fact.fact) & gist(session.dialogue[fact.evidence_turn].content)
    assert all(row.output_tokens > 0 and row.cost == 0 for row in result.usage)
    assert cli("validate", "run").exit_code == 0
