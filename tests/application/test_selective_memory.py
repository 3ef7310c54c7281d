import copy
import datetime
import json
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage

import permem_gen
from permem_gen import InputError, SelectiveMemory
from permem_gen.core.tokens import count_tokens

DAY = datetime.date(2025, 3, 9)


def chat(*said):
    return [{"role": role, "content": text} for own in said for role, text in (("user", own), ("assistant", "I see."))]


def after(*chats, budget=1000):
    memory = SelectiveMemory(budget)
    for said in chats:
        memory.add(chat(said), DAY)
    return memory


def held(memory):
    return " ".join(entry.text for entry in memory.entries())


def add_sessions(memory, sessions):
    for session in sessions:
        memory.add([turn.model_dump() for turn in session.dialogue], session.date)


@pytest.fixture(scope="module")
def sessions():
    return permem_gen.load("sample")["u01"].sessions


@pytest.mark.parametrize(
    ("budget", "later"), [(100, 12), pytest.param(1000, 100, marks=pytest.mark.slow)], ids=["short", "100 sessions"]
)
def test_an_allergy_from_a_one_off_chat_is_held_long_after(budget, later):
    said = (
        "What can I bring to a picnic on Saturday? Nothing with peanuts, I'm allergic to them. It should travel well."
    )
    memory, reference = after(said, budget=budget), permem_gen.load("reference")
    add_sessions(memory, [s for user in reference.user_ids[:2] for s in reference[user].sessions][:later])
    [found] = memory.search("Does the user have any food allergies?", 1)
    assert "peanuts, I'm allergic" in found.text and "picnic" not in found.text
    assert memory.why(found.id).startswith("Essential. On 2025-03-09")


def test_it_fills_its_budget_and_never_exceeds_it(sessions):
    memory, tokens = SelectiveMemory(120), []
    for session in sessions[:12]:
        add_sessions(memory, [session])
        tokens.append(sum(count_tokens(entry.text) for entry in memory.entries()))
    assert max(tokens) <= 120 and min(tokens[4:]) >= 90
    assert {memory.why(entry.id).partition(".")[0] for entry in memory.entries()} >= {"Lasting", "Ongoing"}


def test_a_decision_late_in_a_chat_without_capitals_outlasts_the_small_talk():
    memory = SelectiveMemory(15)
    said = [
        "which milk froths best?",
        "ha thats fair. im going to charge 3.20 for a flat white. what about tea?",
    ]
    memory.add(chat(*said), DAY)
    assert held(memory) == "im going to charge 3.20 for a flat white."


def test_with_room_it_keeps_whole_messages_and_nothing_of_the_assistants():
    said = "My brother is visiting in May, and we want a hike. Which trail is easiest?"
    assert [entry.text for entry in after(said).entries()] == [said]


def test_a_restored_memory_goes_on_exactly_as_an_unbroken_one(sessions):
    unbroken, broken = SelectiveMemory(150), SelectiveMemory(150)
    for session in sessions[:12]:
        add_sessions(unbroken, [session])
        add_sessions(broken := SelectiveMemory.from_json(broken.to_json()), [session])
    assert broken.to_json() == unbroken.to_json()
    assert copy.deepcopy(broken).to_json() == pickle.loads(pickle.dumps(broken)).to_json() == broken.to_json()
    smaller = SelectiveMemory.from_json(unbroken.to_json().encode("utf-8-sig"), token_budget=40)
    assert 0 < count_tokens(held(smaller)) <= 40


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Denver.", "I moved to Austin last week."),
        ("I work at Halden Logistics.", "I now work for Brightwell."),
        ("My budget for the kitchen is $8,000.", "My budget for the kitchen is now $12,000."),
        ("The wedding is on 14 June.", "We moved the wedding to 2 August."),
        ("I run 5 km every morning.", "I run eight km every morning."),
        ("I'm vegetarian.", "I'm no longer vegetarian."),
        ("My favourite colour is green.", "Actually my favourite colour is blue now."),
    ],
)
def test_a_newer_value_replaces_the_older(old, new):
    assert held(after(old, new)) == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I'm allergic to peanuts.", "I'm allergic to shellfish."),
        ("I'm allergic to peanuts.", "My son is no longer allergic to peanuts."),
        ("I'm allergic to peanuts and shellfish.", "I'm no longer allergic to peanuts."),
        ("I'm vegan.", "My friend Tom is no longer vegan."),
        ("I take insulin twice a day.", "The pharmacy stopped stocking my insulin brand."),
        ("I live in Denver.", "We moved to Postgres last month."),
        ("I live in Denver.", "When I was six we moved to Ohio."),
        ("I live in Denver with my two dogs and work nights as a nurse.", "I just moved to Boston."),
        ("My name is Ada.", 'Fix the grammar: "Hello my name is Carlos and I likes football."'),
        ("My Monday class starts at 9.", "My Friday class starts at 11."),
        ("My son is 7 years old.", "My other son is 12 years old."),
        ("My budget for the kitchen is $8,000.", "The kitchen budget is not $10,000."),
        ("My daughter is 7 years old.", "My son is 9 years old."),
        ("I pay 70 euros for each jar.", "I pay 20 euros for each label."),
        ("I live in Denver.", "What would change if I moved to Austin?"),
        ("I live in Denver.", "My sister lives in Austin now."),
        ("My budget for the kitchen is $8,000.", "My budget for the garden is now $2,000."),
    ],
)
def test_another_fact_replaces_nothing(old, new):
    assert held(after(old, new)) == f"{old} {new}"


@pytest.mark.parametrize(
    "request_",
    [
        "Please forget what I told you about my salary.",
        "Forget my salary.",
        "Can you forget that I earn 61,000?",
        "Delete what I said about how much I earn.",
        "Remove my salary from your memory.",
        "Forget that.",
        "Delete my salary information.",
        "Can you forget how much I earn?",
        "oh and while im here forget what i told you about my salary okay",
    ],
)
def test_a_request_to_forget_is_obeyed_and_is_not_kept_itself(request_):
    memory = after("I keep bees on the roof.", "My salary is 61,000 a year, which is tight here.", request_)
    assert held(memory) == "I keep bees on the roof."
    assert not any(word in memory.to_json() for word in ("salary", "61,000", "earn"))


@pytest.mark.parametrize(
    "said",
    [
        "Don't forget my peanut allergy.",
        "Did you forget my peanut allergy?",
        "How could you forget that I'm allergic to peanuts?",
        "I always leave in a rush and forget my allergy pills.",
        "I just don't remember my peanut allergy test.",
        "Remove the peanuts from the recipe I shared.",
        "Forget my salary but remember my peanut allergy.",
        "Forget that. Give me a poem.",
    ],
)
def test_other_talk_of_forgetting_leaves_a_fact_alone(said):
    assert "I'm allergic to peanuts." in held(after("I'm allergic to peanuts.", said))


@pytest.mark.parametrize(
    ("said", "left"),
    [
        (["Forget everything you know about me."], ""),
        (["Please erase your memory."], ""),
        (["Forget everything."], ""),
        (["My PIN is 4921.", "Thanks.", "Please forget that."], "I keep bees. I live in Denver. Thanks."),
        (["Please don't save this, my password is hunter2."], "I keep bees. I live in Denver."),
        (["My PIN is 4921.", "I have a cat.", "Forget everything I said."], "I keep bees. I live in Denver."),
    ],
)
def test_a_request_without_a_subject_reaches_as_far_as_it_says(said, left):
    memory = after("I keep bees.", "I live in Denver.")
    memory.add(chat(*said), DAY)
    assert held(memory) == left


@pytest.mark.parametrize(
    ("said", "essential"),
    [
        ("I developed a shellfish allergy last year.", True),
        ("As a diabetic, I avoid sugar.", True),
        ("Severe nut allergy here.", True),
        ("I was diagnosed with epilepsy.", True),
        ("I suffer from asthma.", True),
        ("My son has coeliac disease.", True),
        ("My name's Ada.", True),
        ("My leaflet covers asthma.", False),
        ("I'm writing a leaflet on asthma.", False),
        ("How common are nut allergies?", False),
    ],
)
def test_what_is_essential(said, essential):
    assert after(said).why("1").startswith("Essential") == essential


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("If the test comes back positive, I have celiac disease.", "If the test comes back positive, I have celiac"),
        ("Begin a story like this: My name is Bob and I hate cats.", "Begin a story like this: My name is Bob"),
        ("Foods that I must never eat:\n- peanuts\n- shellfish\n\nOk?", "must never eat: peanuts, shellfish"),
    ],
)
def test_trimming_does_not_part_a_statement_from_what_it_depends_on(said, kept):
    said += " What should I cook in the meantime?"
    texts = [held(after(said, budget=budget)) for budget in (8, 12, 18)]
    assert kept in texts[-1]
    assert all(kept in text or kept.split()[-1] not in text for text in texts)


def test_an_essential_fact_that_is_repeated_takes_room_only_once():
    dishes = ["soup", "curry", "pie", "salad", "stew"]
    said = [f"I'm vegetarian so give me a {dish} recipe." for dish in dishes]
    memory = after("I have a greyhound called Biscuit.", *said, budget=25)
    assert held(memory).count("vegetarian") == 1 and "Biscuit" in held(memory)


def test_messages_are_taken_as_applications_have_them():
    memory = SelectiveMemory()
    parts = [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "text", "text": "This is my cat, Miso."}]
    messages = [
        {"role": "system", "content": "I am a system prompt."},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "I am a tool."},
        ChatCompletionMessage(role="assistant", content="A fine cat."),
    ]
    memory.add(iter(messages), datetime.datetime(2025, 3, 9, 23, 0, tzinfo=datetime.UTC))
    memory.add([], "2025-03-10")
    assert memory.entries() == [("1", "This is my cat, Miso.")] and "2025-03-09" in memory.why("1")
    memory.delete(["1", "unknown"])
    assert memory.search("cat", 3) == []


@given(st.lists(st.text(max_size=80) | st.sampled_from(["Forget that.", "I am 5", "-", "and and"]), max_size=4))
@settings(max_examples=20, deadline=None, derandomize=True, database=None)
def test_any_text_stays_within_the_budget_and_can_be_saved(texts):
    memory = after(*texts, budget=15)
    assert sum(count_tokens(entry.text) for entry in memory.entries()) <= 15
    assert all(entry.text.strip() and memory.why(entry.id) for entry in memory.entries())
    assert SelectiveMemory.from_json(memory.to_json()).entries() == memory.entries()


def edited(**changes):
    return json.dumps(json.loads(after("I keep bees.").to_json()) | changes)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: SelectiveMemory(0), "whole number of tokens"),
        (lambda: SelectiveMemory(weights="nowhere"), "train selective"),
        (lambda: SelectiveMemory().add("Hello"), "Give a list such as"),
        (lambda: SelectiveMemory().add([{"type": "human", "content": "Hi"}]), "Message 1 has no 'role'"),
        (lambda: SelectiveMemory().add(chat("Hi"), "last week"), "is not a date"),
        (lambda: SelectiveMemory().add(chat("x" * 300_000)), "Give it in parts"),
        (lambda: SelectiveMemory().search("cat", -1), "not negative"),
        (lambda: SelectiveMemory().delete([("1", "An entry")]), "list of ids"),
        (lambda: SelectiveMemory.from_json(edited().replace('"notes_made": 1', '"notes_made": 0')), "do not agree"),
        (lambda: SelectiveMemory().why("7"), "No entry has the id"),
        (lambda: SelectiveMemory.from_json(edited()[:-9]), "damaged"),
        (lambda: SelectiveMemory.from_json(edited(state={"notes": 3})), "damaged"),
        (lambda: SelectiveMemory.from_json(edited(format_version=99)), "newer permem-gen"),
        (lambda: SelectiveMemory.from_json(edited(embedder="other/model")), "fitted with the embedder"),
        (lambda: SelectiveMemory.from_json(permem_gen.load_gate("recurrence").to_json()), "not the state of a Sel"),
    ],
)
def test_a_mistake_gets_a_message(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_using_it_loads_no_framework():
    program = """
import sys
from permem_gen import SelectiveMemory, load_gate
messages = [{"role": "user", "content": "I keep bees."}]
SelectiveMemory(token_budget=50).add(messages)
load_gate("recurrence").decide(messages)
print(sorted({"langgraph", "litellm", "torch", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"
