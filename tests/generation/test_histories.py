"""Labels that need a history, one coherent life, and what real histories have."""

import calendar
import json
import re
from collections import Counter
from pathlib import Path

import pytest
from conftest import cli, data_of
from provider import Author, Provider, error

import permem_gen


class Willing(Author):
    def boolean(self, schema, rng, name):
        return True


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two pairs with two shifts each, and the calls that made them."""
    out = tmp_path_factory.mktemp("twins") / "run"
    phase = {"sessions": 16}
    plan = {"before_shift": phase, "after_shift": phase, "aside_share": 0.5}
    with Provider() as provider:
        provider.script = lambda call: call.answer(Willing())
        model = {"model": "openai/scripted", "api_base": provider.url, "progress": False}
        permem_gen.generate(out, users=4, twins=True, shifts=2, plan=plan, dialogue={"exchanges": 2}, **model)
    return out, provider.calls


def test_twins_share_a_persona_and_a_split_and_have_opposite_labels(twins):
    benchmark = permem_gen.load(twins[0])
    users = list(benchmark)
    for first, second in (users[:2], users[2:]):
        assert (first.persona, benchmark.splits[first.id]) == (second.persona, benchmark.splits[second.id])
        assert all(a.memory_required != b.memory_required for a, b in zip(first.profile, second.profile, strict=True))


def test_every_domain_has_each_label_for_half_of_the_users(job):
    job("--users", 4, "--until", "profile")
    plans = [json.loads(path.read_text())["plan"] for path in Path("run").glob("users/*/user.json")]
    counts = Counter(entry["domain"] for plan in plans for entry in plan["profile"] if entry["memory_required"])
    assert (len(counts), set(counts.values())) == (20, {2})


@pytest.mark.parametrize(
    ("flags", "advice"),
    [(["--twins", "--users", 3], "even number"), (["--shifts", 2, "--variant", "static"], "no shift")],
)
def test_what_cannot_be_is_refused(job, flags, advice):
    assert advice in job(*flags, status=2).stderr


def test_each_shift_brings_a_domain_that_the_profile_does_not_have(twins):
    for user in permem_gen.load(twins[0]):
        assert [shift.first_session for shift in user.shifts] == [17, 33]
        in_use = {entry.domain for entry in user.profile if entry.accepted}
        assert in_use == {session.domain for session in user.before_shift().sessions}
        assert in_use.isdisjoint(shift.new_long_horizon_domain for shift in user.shifts)
    assert permem_gen.validate(twins[0]) == []


def test_the_user_simulator_is_shown_no_label_project_or_earlier_step(twins):
    briefs = [call.text for call in twins[1] if call.is_user and "Write message 1" in call.text]
    headings = {True: set(), False: set()}
    for session in (session for user in permem_gen.load(twins[0]) for session in user.sessions):
        (brief,) = [text for text in briefs if session.event_description in text]
        assert not session.project_title or session.project_title not in brief
        headings[session.memory_required] |= set(re.findall(r"^[A-Z][a-z ]+:", brief, re.MULTILINE))
    assert headings[True] == headings[False]


def test_the_planner_and_both_speakers_are_told_the_date_and_weekday(twins):
    session = next(iter(permem_gen.load(twins[0]))).sessions[20]
    day = f"{calendar.day_name[session.date.weekday()]} {session.date.day} {session.date:%B %Y}"
    (writing,) = [call for call in twins[1] if session.event_description in call.answer(Willing())]
    talk = [c for c in twins[1] if session.dialogue[0].content in c.text and (c.is_agent or c.is_user)]
    assert all(day in call.text for call in [writing, *talk])
    assert {call.is_agent for call in talk} == {True, False}


def test_only_ongoing_states_change_and_only_lasting_facts_are_asides_or_forgotten(twins):
    for user in permem_gen.load(twins[0]):
        facts = {fact.id: fact for fact in user.facts}
        assert {facts[fact.supersedes].type for fact in user.facts if fact.supersedes} == {"ongoing_state"}
        assert {fact.type for fact in user.facts if fact.aside} == {"user_profile"}
        assert [facts[r.fact_id].type for s in user.sessions for r in s.forgets] == ["user_profile"] * 3


@pytest.mark.parametrize("format", ["parquet", "permembench"])
def test_asides_requests_and_shifts_survive_an_export(twins, format):
    permem_gen.export(twins[0], "out", format=format)
    for ours, theirs in zip(permem_gen.load(twins[0]), permem_gen.load("out"), strict=True):
        assert [(s.gt_memory, s.forgets) for s in ours.sessions] == [(s.gt_memory, s.forgets) for s in theirs.sessions]
        assert format != "parquet" or ours == theirs
    assert permem_gen.validate("out") == []


def test_the_rated_dialogues_cover_both_labels_and_one_model_rates_each_once(twins):
    for user in permem_gen.load(twins[0]):
        ratings = list(map(json.loads, (twins[0] / "users" / user.id / "ratings.jsonl").read_text().splitlines()))
        rated = [user.sessions[r["session_id"] - 1].memory_required for r in ratings if r["item"] == "dialogue"]
        assert sorted(Counter(rated).values()) == [2, 3]


def test_what_the_judge_faults_is_written_again_before_any_dialogue(job, provider):
    job("--until", "skeleton")
    before = cli("show", "run").stdout
    fault = {"faults": [{"problem": "No snow in July.", "matter": 2}], "verdict": False}
    provider.script = lambda call: json.dumps(fault) if call.text.startswith("You check the plan") else None
    job()
    (repair,) = [call for call in provider.calls if "No snow in July." in call.text]
    assert not any(call.is_user for call in provider.calls[: provider.calls.index(repair)])
    (user,) = permem_gen.load("run")
    rewritten = [session for session in user.sessions if session.event_description not in before]
    assert len(rewritten) == permem_gen.status("run").repaired_events > 0
    assert all(session.event_description in repair.answer() for session in rewritten)
    assert permem_gen.validate("run") == []


def test_plans_can_be_read_while_the_dialogues_are_still_out(job, provider):
    provider.script = lambda call: error(401, "invalid_api_key") if call.is_user else None
    job(status=1)
    assert "OUTLINE" in (shown := cli("show", "run").stdout)
    assert "TIMELINE" in shown


def test_ten_times_the_sessions_cost_about_ten_times_the_prompt(provider):
    sizes = []
    for sessions in (50, 500):
        provider.calls.clear()
        settings = {"plan": {"before_shift": {"sessions": sessions}}, "dialogue": {"exchanges": 1}, "users": 1}
        permem_gen.generate(f"run{sessions}", model="openai/m", api_base=provider.url, progress=False, **settings)
        sizes.append(sum(len(call.text) for call in provider.calls))
    assert sizes[1] / sizes[0] < 13


def test_the_first_dialogue_is_at_most_twelve_waves_away(job):
    forecast = job("--variant", "dynamic", "--until", "shift", "--batch", "--dry-run", "--json")
    assert json.loads(forecast.stdout)["waves"] + 2 <= 12  # with a repair of each phase


def test_the_assistant_is_told_how_much_to_write(job, provider):
    job("--preset", "paper")
    assert all("in about 750 words" in call.text for call in provider.calls if call.is_agent)
    assert not re.search(rb'"aside": true|"fact_id"', b"".join(data_of("run").values()))
