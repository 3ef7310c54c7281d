import pytest
from benches import rows

import permem_gen
from permem_gen import InputError, SessionGate, load_gate
from permem_gen.scoring.protocol import chats_of


def test_it_decides_as_in_the_harness_whether_or_not_it_is_saved_and_asked_in_between():
    permem_gen.gate("sample", "out", gate="recurrence", users=1, sessions=12, progress=False)
    scored = [row["store"] for row in rows("decisions") if row["gate"] == "recurrence"]
    gate, decisions = load_gate("recurrence"), []
    for chat in chats_of(permem_gen.load("sample")["u01"])[:12]:
        messages = [turn.model_dump() for turn in chat.turns]
        chance = gate.probability(messages, chat.date)
        gate = SessionGate.from_json(gate.to_json())
        decisions.append(gate.decide(messages, chat.date))
        assert decisions[-1] == (chance >= 0.4)
    assert decisions == scored and set(scored) == {True, False}


def test_its_state_holds_no_text():
    gate = load_gate("recurrence")
    gate.decide([{"role": "user", "content": "My password hint is Rumpelstiltskin."}])
    assert "rumpe" not in gate.to_json().lower()
    assert gate.decide([{"role": "system", "content": "Nobody spoke."}]) is False


@pytest.mark.parametrize("name", ["oracle", "greedy", "recurrence-hindsight", ""])
def test_a_gate_that_cannot_run_in_an_application_is_refused(name):
    with pytest.raises(InputError, match="neither 'recurrence' nor a folder"):
        load_gate(name)
