import json
import re
from pathlib import Path

import pytest
from methods import SECRET, chat, fields, marked_benchmark, reply_by_field, running, score, shown
from provider import completion

from permem_gen.core.errors import CallFailed

ONLINE = ["greedy", "context", "structure-online"]
GATES = [*ONLINE, "structure"]


def decisions(name, provider, chats):
    with running("gates", name, provider) as gate:
        return gate.decide_all(chats)


def chats(count):
    return [chat(f"matter-{number}") for number in range(1, count + 1)]


def matter(call):
    return re.findall(r"matter-\d+", shown(call))[-1]


def note(projects, isolated):
    described = [{"label": "Kiln", "topic": "pottery", "sessions": own, "status": "ongoing"} for own in projects]
    return {"projects": described, "isolated_sessions": isolated}


def record(call):
    return {"purpose": matter(call), "summary": "", "topic": ""}


@pytest.mark.parametrize("name", ["greedy", "context"])
def test_the_model_decides(name, provider):
    reply_by_field(provider, reason=lambda call: {"reason": "", "memory_required": matter(call) == "matter-2"})
    assert decisions(name, provider, chats(3)) == [False, True, False]


@pytest.mark.parametrize("name", GATES)
def test_only_the_first_2000_characters_are_shown(name, provider):
    long = chat("x" * 1990 + "seen, and the rest is cut")
    decisions(name, provider, [long])
    assert shown(provider.calls[0]).endswith(long.transcript[:2000])
    assert not any("is cut" in call.text for call in provider.calls)


def test_context_shows_the_last_five_summaries_even_of_skipped_sessions(provider):
    reply_by_field(
        provider,
        reason={"reason": "Over.", "memory_required": False},
        summary=lambda call: {"summary": f"About {matter(call)}"},
    )
    decisions("context", provider, chats(8))
    asked = sorted((call for call in provider.calls if "reason" in fields(call)), key=matter)
    seen = [re.findall(r"About matter-(\d)", shown(call)) for call in asked]
    assert (seen[0], seen[2], seen[7]) == ([], ["1", "2"], ["3", "4", "5", "6", "7"])


def test_structure_updates_its_note_every_ten_sessions_and_at_the_end(provider):
    reply_by_field(provider, purpose=record, projects=note([[1, 2]], [3]))
    decisions("structure", provider, chats(23))
    updates = [shown(call).split("New sessions:") for call in provider.calls if "projects" in fields(call)]
    assert [new.count("matter-") for _, new in updates] == [10, 10, 3]
    assert "sessions [1, 2]" in updates[1][0]
    assert re.findall(r"matter-\d+", updates[1][0]) == ["matter-3"]


def test_structure_stores_what_the_final_note_has_in_a_project_or_omits(provider):
    notes = iter([note([[2]], [1, 3]), note([[1, 11], [4]], [2, 4, 5])])
    reply_by_field(provider, purpose=record, projects=lambda call: next(notes))
    stored = decisions("structure", provider, chats(11))
    assert [number for number, store in enumerate(stored, 1) if not store] == [2, 5]


def test_structure_online_cannot_take_a_decision_back(provider):
    notes = iter([note([], [1]), note([[1, 2]], []), note([], [1, 2])])
    reply_by_field(provider, purpose=record, projects=lambda call: next(notes))
    assert decisions("structure-online", provider, chats(3)) == [False, True, True]


@pytest.mark.parametrize("name", GATES)
@pytest.mark.parametrize("reply", ['{"memory_required": "maybe"}', completion("", "content_filter")])
def test_a_failed_call_is_never_a_decision(name, reply, provider):
    provider.script = lambda call: reply
    with pytest.raises(CallFailed):
        decisions(name, provider, chats(1))


def test_later_sessions_never_change_an_online_decision(provider):
    def by_half(benchmark):
        rows = score("gate", benchmark, f"{benchmark}-scores", provider, gate=ONLINE)
        stored = sorted((row["session_id"], row["gate"], row["store"]) for row in rows)
        return stored[: 6 * len(ONLINE)], stored[6 * len(ONLINE) :]

    early, late = by_half(marked_benchmark("original"))
    same_early, other_late = by_half(marked_benchmark("reworded", reword_after=6))
    assert early == same_early
    assert late != other_late


def test_gates_see_no_label_and_a_rerun_makes_no_call(provider):
    rows = score("gate", marked_benchmark(), "scores", provider, gate=GATES)
    assert {row["gate"]: row["hindsight"] for row in rows if row["gate"] in GATES} == {
        gate: gate == "structure" for gate in GATES
    }
    assert not any(SECRET in call.text for call in provider.calls)
    asked = {call.text for call in provider.calls}

    provider.calls.clear()
    assert score("gate", "bench", "scores", provider, gate=GATES) == rows
    assert not provider.calls

    for path in Path("bench/u01").iterdir():
        session = json.loads(path.read_text())
        path.write_text(json.dumps(session | {"memory_required": not session["memory_required"]}))
    score("gate", "bench", "relabelled", provider, gate=GATES)
    assert {call.text for call in provider.calls} == asked
