"""Chats from elsewhere as a benchmark."""

import contextlib
import copy
import datetime
import json
import zipfile
from pathlib import Path

import pytest
from conftest import cli
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import permem_gen


def said(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def node(parent, role, *parts, **more):
    content = {"content_type": "text", "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}


MESSAGES = [
    {
        "user": "Zoë",
        "date": "2025-03-02T23:30:00-05:00",
        "messages": [{"role": "system", "content": "Be kind."}, *said("I moved to Málaga.", "Lovely.")],
    },
    {"user": "bob", "messages": said([{"type": "text", "text": "What is this?"}, {"type": "image_url"}])},
    {"user": "Zoë", "created_at": 1735732800, "messages": said("I live in Köln.", None, "Hello?", "Hi.")},
]
CHATGPT = [
    {
        "title": "Bees",
        "create_time": 1741000000.5,
        "current_node": "e",
        "mapping": {
            "root": {"parent": None, "message": None},
            "a": node("root", "user", "Be brief.", metadata={"is_visually_hidden_from_conversation": True}),
            "b": node("a", "user", "I keep two hives."),
            "c": node("a", "user", {"content_type": "image_asset_pointer"}, "I keep three hives at the café."),
            "d": node("c", "assistant", "search('bees')", recipient="web"),
            "e": node("d", "assistant", "Three is plenty."),
            "f": node("b", "assistant", "Two is plenty.", create_time=1741000900),
        },
    },
    {"title": "Earlier", "create_time": 1700000000, "mapping": {"a": node("a", "user", "Hello.")}},
]


def point(content, **more):
    return {"memory_content": content, "is_update": "False", "original_memories": [], "memory_source": "system"} | more


HALUMEM = [
    {
        "uuid": "u1",
        "persona_info": "Name: René",
        "sessions": [
            {
                "start_time": "Sep 04, 2025, 09:05:32",
                "dialogue": said("René is a clerk.", "René is a pilot."),
                "memory_points": [point("René is a clerk"), point("René is a pilot", memory_source="interference")],
            },
            {
                "start_time": "Oct 05, 2025, 10:00:00",
                "dialogue": said("René is a judge.", "Good."),
                "memory_points": [point("René is a judge", is_update="True", original_memories=["René is a clerk"])],
                "questions": [
                    {"question": "Job?", "answer": "Judge", "evidence": [{"memory_content": "René is a judge"}]}
                ],
            },
        ],
    }
]


def evidence(text):
    return [{"role": "user", "content": text, "has_answer": True}, {"role": "assistant", "content": "Well done."}]


LONGMEMEVAL = [
    {
        "question_id": name,
        "question_type": "knowledge-update",
        "question": "What is my best time?",
        "answer": 25,
        "haystack_dates": ["2023/05/27 (Sat) 10:20", "2023/05/25 (Thu) 20:21"],
        "haystack_sessions": [
            evidence("Any tips? I ran it in 25 minutes, olé."),
            evidence("My best time is 27 minutes."),
        ],
    }
    for name in ("q1", "q2_abs")
]
EVERY = {"messages": MESSAGES, "chatgpt": CHATGPT, "halumem": HALUMEM, "longmemeval": LONGMEMEVAL}


def saved(items, name="chats.json"):
    Path(name).write_text(json.dumps(items))
    return name


def chats(user):
    return [(str(session.date), [turn.content for turn in session.dialogue]) for session in user.sessions]


def test_messages_are_grouped_by_user_and_put_in_order():
    zoe, bob = permem_gen.load(saved(MESSAGES))
    assert chats(zoe) == [
        ("2025-01-01", ["I live in Köln.\nHello?", "Hi."]),
        ("2025-03-02", ["I moved to Málaga.", "Lovely."]),
    ]
    assert chats(bob) == [("None", ["What is this?", "(no reply)"])]
    mixed = [message | {"user": user} for user in ("ann", "bob") for message in said(f"I am {user}.")]
    assert [user.sessions[0].dialogue[0].content for user in permem_gen.load(saved(mixed))] == [
        "I am ann.",
        "I am bob.",
    ]
    for bare in (said("Hi.", "Hello."), [said("Hi.", "Hello.")], {"messages": said("Hi.", "Hello.")}):
        assert [chats(user) for user in permem_gen.load(saved(bare))] == [[("None", ["Hi.", "Hello."])]]


def test_a_chatgpt_export_gives_the_branch_last_seen_as_a_file_a_zip_or_a_folder():
    Path("export").mkdir()
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.writestr("__MACOSX/export/conversations.json", b"\0")
        for number, conversation in enumerate(CHATGPT):
            archive.writestr(f"export/conversations-{number:03}.json", json.dumps([conversation]))
    for source in (saved(CHATGPT, "export/conversations.json"), "export", "export.zip"):
        [user] = permem_gen.load(source)
        assert chats(user) == [
            ("2023-11-14", ["Hello.", "(no reply)"]),
            ("2025-03-03", ["I keep three hives at the café.", "Three is plenty."]),
        ]


def test_halumem_has_updates_and_questions_and_no_decoys():
    [user] = permem_gen.load(saved(HALUMEM))
    facts = [(fact.fact, fact.supersedes, fact.answer) for fact in user.facts]
    assert facts == [("René is a clerk", None, ""), ("René is a judge", "f1", "Judge")]
    assert user.sessions[1].date == datetime.date(2025, 10, 5)


def test_longmemeval_has_its_evidence_as_facts_unless_there_is_no_answer():
    asked, abstained = permem_gen.load(saved(LONGMEMEVAL))
    facts = [(fact.fact, fact.supersedes, fact.answer) for fact in asked.facts]
    assert facts == [("My best time is 27 minutes.", None, ""), ("I ran it in 25 minutes, olé.", "f1", "25")]
    assert abstained.facts == []


@pytest.mark.parametrize("name", EVERY)
def test_each_is_the_same_however_it_is_saved_and_is_valid_and_scored_only_on_facts(name):
    users = list(permem_gen.load(saved(EVERY[name])))
    lines = "\r\n\r\n".join(json.dumps(item, ensure_ascii=False) for item in EVERY[name])
    for encoding in ("utf-8-sig", "utf-16"):
        Path("Chats.TXT").write_bytes(lines.encode(encoding))
        assert list(permem_gen.load("Chats.TXT")) == users
    assert permem_gen.validate("chats.json") == []
    [score] = permem_gen.evaluate("chats.json", "out", judge="verbatim", progress=False).retention
    assert (score.retention and score.retention.value) == (1 if name in ("halumem", "longmemeval") else None)
    held = json.loads(Path("out/entries.jsonl").read_text().splitlines()[0])["entries"]
    assert held == [turn.content for session in users[0].sessions for turn in session.dialogue[::2]]
    assert len(Path("out/decisions.jsonl").read_text().splitlines()) == sum(len(user.sessions) for user in users)


def test_dates_survive_the_papers_layout_and_checks_of_simulation_are_skipped():
    permem_gen.export(saved(LONGMEMEVAL), "paper", format="permembench")
    assert list(map(chats, permem_gen.load("paper"))) == list(map(chats, permem_gen.load("chats.json")))
    statuses = {check.name: check.status for check in permem_gen.audit("chats.json").checks}
    assert statuses["repeated_dialogues"] == statuses["role_confusion"] == "skipped"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('[{"prompt": "Hi"}]', "LoCoMo, LongMemEval or HaluMem"),
        ("name,age", "LoCoMo, LongMemEval or HaluMem"),
        ("", "LoCoMo, LongMemEval or HaluMem"),
        ('{"messages": []}', "no chat in which a user says"),
        ('{"messages": []}\n{"messages": 3}', "chat 2 has no list"),
        ('{"messages": []}\n{"mess', "line 2: not valid JSON"),
    ],
)
def test_what_cannot_be_read_is_named(content, said):
    Path("chats.jsonl").write_text(content)
    result = cli("stats", "chats.jsonl")
    assert result.exit_code == 2 and said in result.output


def test_the_longmemeval_export_states_its_size_and_marks_its_evidence(small_bench):
    assert "will have about 0 MB" in cli("export", small_bench, "--format", "longmemeval", "--out", "x").output
    for item in json.loads(Path("x/longmemeval.json").read_text()):
        assert [name for name in item["haystack_session_ids"] if "answer" in name] == item["answer_session_ids"] != []
    assert [fact.fact for fact in next(iter(permem_gen.load("x/longmemeval.json"))).facts] == ["My locker is 13."]


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["", "user", "a", "2025-01-01", "\ud83d x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "text", "a"]), inner),
    max_leaves=4,
)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else []:
        yield node, key
        yield from places(node[key])


@settings(max_examples=150, derandomize=True, deadline=None, phases=[Phase.generate], suppress_health_check=HealthCheck)
@given(name=st.sampled_from(list(EVERY)), place=st.integers(0, 999), value=VALUES)
def test_any_value_anywhere_gives_a_valid_benchmark_or_a_message(name, place, value):
    items = copy.deepcopy(EVERY[name])
    every = list(places(items))
    parent, key = every[place % len(every)]
    parent[key] = value
    with contextlib.suppress(permem_gen.InputError):
        assert permem_gen.validate(saved(items)) == []
