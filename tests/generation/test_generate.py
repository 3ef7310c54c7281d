"""What a generated benchmark holds."""

import asyncio
import json
import os
import re
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import pytest
from conftest import cli, data_of, start
from provider import Author, Provider

import permem_gen


@pytest.fixture(scope="module")
def standard(tmp_path_factory):
    """Two dynamic users at the standard preset's full size, and the calls that made them."""
    out = tmp_path_factory.mktemp("standard") / "run"
    with Provider() as provider:
        settings = {"model": "openai/scripted", "api_base": provider.url, "users": 2, "variant": "dynamic"}
        permem_gen.generate(out, progress=False, **settings)
    return permem_gen.load(out), provider.calls


def auc(positives, negatives):
    pairs = list(product(positives, negatives))
    return sum((p > n) + (p == n) / 2 for p, n in pairs) / len(pairs)


def test_standard_has_the_papers_scale_at_few_calls(standard):
    benchmark, calls = standard
    assert permem_gen.validate(benchmark) == []
    for user in benchmark:
        assert 80 <= len(user.sessions) <= 125
        assert 70 <= len(user.facts) <= 130
        assert 25 <= user.sessions[-1].month <= 32
        assert {fact.type for fact in user.facts} == {"user_profile", "ongoing_state"}
    assert len(calls) / sum(session.exchanges for user in benchmark for session in user.sessions) < 2.5


def test_neither_length_nor_day_of_the_month_gives_the_label_away(standard):
    sessions = [session for user in standard[0] for session in user.sessions]
    assert {session.exchanges for session in sessions} == set(range(4, 11))
    for feature in (lambda s: s.exchanges, lambda s: s.date.day, lambda s: s.session_id):
        by_label = [[feature(s) for s in sessions if s.memory_required == label] for label in (True, False)]
        assert abs(auc(*by_label) - 0.5) < 0.12


def test_dates_follow_months_and_domains_interleave(standard):
    for user in standard[0]:
        assert len({s.date.year * 12 + s.date.month - s.month for s in user.sessions}) == 1
        assert sum(a.domain != b.domain for a, b in pairwise(user.sessions)) > 0.7 * len(user.sessions)


def test_anchors_link_sessions_of_other_domains_in_the_same_month(standard):
    for user in standard[0]:
        by_event = {session.event: session for session in user.sessions}
        links = [(session, by_event[link]) for session in user.sessions for link in session.cross_domain_links]
        assert links
        for ours, theirs in links:
            assert ours.domain != theirs.domain
            assert (ours.month, ours.anchor_life_event) == (theirs.month, theirs.anchor_life_event)


def test_a_superseding_fact_answers_the_same_question_anew(standard):
    for user in standard[0]:
        facts = {fact.id: fact for fact in user.facts}
        changes = [(facts[fact.supersedes], fact) for fact in user.facts if fact.supersedes]
        assert changes
        assert all(old.probing_question == new.probing_question and old.answer != new.answer for old, new in changes)


def test_the_shift_demotes_one_domain_and_brings_new_ones(standard):
    for user in standard[0]:
        shift = user.shift
        before = {(s.domain, s.memory_required) for s in user.before_shift().sessions}
        after = {(s.domain, s.memory_required) for s in user.sessions[shift.first_session - 1 :]}
        assert (shift.demoted_domain, True) in before
        new = {
            (shift.demoted_domain, False),
            (shift.new_long_horizon_domain, True),
            (shift.new_transient_domain, False),
        }
        assert after - before == new


def test_the_agent_sees_only_its_own_dialogue(standard):
    benchmark, calls = standard
    dialogues = {s.dialogue[0].content: [t.model_dump() for t in s.dialogue] for u in benchmark for s in u.sessions}
    agent_calls = [call.body["messages"] for call in calls if call.is_agent]
    assert len({messages[0]["content"].partition("Today is")[0] for messages in agent_calls}) == 1
    for _, *history in agent_calls:
        assert history == dialogues[history[0]["content"]][: len(history)]


def is_same_project(ours, theirs):
    return ours.project_id and (ours.domain, ours.project_id) == (theirs.domain, theirs.project_id)


def test_the_user_simulator_knows_a_few_facts_that_hold_and_no_others(standard):
    benchmark, calls = standard
    briefs = [call.text for call in calls if call.is_user and "Write message 1 of" in call.text]
    for user in benchmark:
        project_end = {(s.domain, s.project_id): s.session_id for s in user.sessions}
        replaced_in = {f.supersedes: s.session_id for s in user.sessions for f in s.gt_memory}
        for session in user.sessions:
            (brief,) = [text for text in briefs if session.event_description in text]
            for origin in user.sessions:
                for fact in origin.gt_memory:
                    end = project_end[origin.domain, origin.project_id] if fact.type == "ongoing_state" else 999
                    holds = origin.session_id <= session.session_id <= min(end, replaced_in.get(fact.id, 999))
                    assert holds or fact.fact not in brief
            background = [fact for fact in user.facts if f"- {fact.fact}" in brief]
            own = [
                f for s in user.sessions[: session.session_id - 1] if is_same_project(s, session) for f in s.gt_memory
            ]
            assert len(background) <= 6
            assert not own or set(own) & set(background) or any(f.supersedes for f in session.gt_memory)


def test_static_is_a_prefix_of_dynamic(job):
    job("--users", 2, out="static")
    job("--users", 2, "--variant", "dynamic", out="dynamic")
    assert list(permem_gen.load("static")) == [user.before_shift() for user in permem_gen.load("dynamic")]


def test_the_same_seed_gives_the_same_bytes_in_any_process_and_at_any_concurrency(job):
    job("--variant", "dynamic", out="first")
    arguments = job.arguments("--variant", "dynamic", "--concurrency", 1, out="second")
    start(*arguments, env=os.environ | {"PYTHONHASHSEED": "7"}).communicate()
    job("--variant", "dynamic", "--seed", 1, out="third")
    assert data_of("first") == data_of("second") != data_of("third")


def test_the_paper_preset_caps_exchanges_by_label(provider):
    permem_gen.generate("run", preset="paper", users=1, model="openai/m", api_base=provider.url, progress=False)
    (user,) = permem_gen.load("run")
    longest = {label: max(s.exchanges for s in user.sessions if s.memory_required == label) for label in (True, False)}
    assert longest == {True: 10, False: 5}


def test_a_missing_fact_is_redone_at_the_same_length_then_left_out(job, provider):
    job("--until", "dialogues", out="clean")
    provider.script = lambda call: call.answer(Author(reject=1)) if call.is_grounding else None
    provider.calls.clear()
    job()
    (clean,), (user,) = permem_gen.load("clean"), permem_gen.load("run")
    assert user.facts == []
    assert [s.ungrounded for s in user.sessions] == [[f.id for f in s.gt_memory] for s in clean.sessions]
    assert permem_gen.status("run").ungrounded_facts == len(clean.facts) > 0
    takes = sum(s.exchanges * (3 if s.gt_memory or s.forgets else 1) for s in clean.sessions)
    assert sum(call.is_agent for call in provider.calls) == takes


def test_only_facts_that_the_judge_found_are_scored_or_superseded(job, provider):
    found = set()

    def judge(call):
        if not call.is_grounding:
            return None
        findings = call.document(Author(reject=0.5))
        messages = re.findall(r"^Message \d+: (.*)$", call.text, re.MULTILINE)
        facts = re.findall(r"^fact_\d+: (.*) \(Answer", call.text, re.MULTILINE)
        verdicts = zip(facts, findings.values(), strict=False)  # requests to forget come last
        found.update((fact, messages[finding["message"] - 1]) for fact, finding in verdicts if finding["verdict"])
        return json.dumps(findings)

    provider.script = judge
    job.configure(tables="[plan]\nsupersede_chance = 1")
    job("--users", 4)
    benchmark = permem_gen.load("run")
    sessions = [session for user in benchmark for session in user.sessions]
    scored = {(fact.fact, s.dialogue[fact.evidence_turn].content) for s in sessions for fact in s.gt_memory}
    assert scored
    assert scored <= found
    assert any(session.ungrounded for session in sessions)
    assert permem_gen.validate(benchmark) == []


def test_a_fact_written_twice_is_kept_once(job, provider):
    class Forgetful(Author):
        def string(self, schema, rng, name):
            return (
                rng.choice(["The user owns a cat.", "the user owns a CAT"])
                if name == "fact"
                else "x" + str(rng.random())
            )

    provider.script = lambda call: call.answer(Forgetful())
    job()
    assert len(next(iter(permem_gen.load("run"))).facts) == 1
    assert permem_gen.status("run").dropped_facts > 0


def test_a_domain_that_one_judge_flags_is_dropped(job, provider):
    def second_judge(call):
        if call.body["model"] == "strict" and "entry_1" in (call.schema or {}).get("properties", {}):
            return json.dumps(call.document() | {"entry_1": {"reason": "Unlikely.", "verdict": False}})
        return None

    provider.script = second_judge
    job.connection = job.connection[2:]
    job.configure('model = "openai/author"', '[roles]\njudges = [{model = "openai/kind"}, {model = "openai/strict"}]')
    result = job()
    (user,) = permem_gen.load("run")
    flagged = {entry.domain for entry in user.profile if entry.objections == ["Unlikely."]}
    assert flagged
    assert flagged.isdisjoint(session.domain for session in user.sessions)
    assert "same model" not in result.stdout


def test_a_persona_without_both_kinds_of_domain_is_passed_over_and_counted(job, provider):
    class Forgettable(Author):
        def boolean(self, schema, rng, name):
            return name != "use"

    Path("people.csv").write_text("id,persona\n" + "".join(f"p{n},{'Dull' if n else 'Keen'} {n}\n" for n in range(4)))
    provider.script = lambda call: call.answer(Forgettable()) if "Dull" in call.text else None
    result = job("--personas", "people.csv", "--users", 2, status=1)
    assert "personas ran out at 1 of 2 users: 3 were passed over" in result.stderr
    calls = len(provider.calls)
    job("--personas", "people.csv")
    assert permem_gen.load("run").user_ids == ["p0"]
    assert (permem_gen.status("run").personas_passed_over, len(provider.calls)) == (3, calls)


def test_until_stops_before_dialogues_are_paid_for(job, provider):
    job("--until", "timeline")
    assert not any(call.is_user or call.is_agent for call in provider.calls)
    assert "TIMELINE\n1. 2023-" in cli("show", "run").stdout
    assert cli("validate", "run").exit_code == 3
    job()
    assert not any(call.repeat for call in provider.calls)
    job(out="at_once")
    assert data_of("run") == data_of("at_once")


@pytest.mark.parametrize("preset", ["standard", "demo"])
def test_every_prompt_that_yields_text_asks_for_the_language(job, provider, preset):
    job("--language", "Korean", "--variant", "dynamic", "--preset", preset)
    without = {next(iter(call.schema["properties"])) for call in provider.calls if "Korean" not in call.text}
    assert without == {"fact_1"}  # the grounding judge's quotes


def test_own_domains_are_used_with_their_descriptions(job, provider):
    Path("domains.csv").write_text("name,description\nBees,keeping hives\nBoats,\nBread,\n")
    job("--domains", "domains.csv", "--variant", "dynamic")
    (user,) = permem_gen.load("run")
    assert {session.domain for session in user.sessions} == {"Bees", "Boats", "Bread"}
    assert "Bees (keeping hives)" in provider.calls[0].text


def test_roles_have_their_own_models_and_parameters(either_transport, provider):
    job = either_transport
    job.connection = job.connection[2:]
    roles = '[roles.planner]\nmodel = "openai/gpt-5-mini"\nreasoning_effort = "high"\n'
    roles += "[roles.agent]\ntemperature = 0.3\nparams = {top_p = 0.5}\n"
    job.configure('model = "openai/base"', roles)
    job()
    sent = Counter(
        tuple(map(call.body.get, ["model", "reasoning_effort", "temperature", "top_p"])) for call in provider.calls
    )
    assert sent.keys() == {("base", None, None, None), ("gpt-5-mini", "high", None, None), ("base", None, 0.3, 0.5)}
    assert sent["base", None, 0.3, 0.5] == sum(call.is_agent for call in provider.calls)


def test_sessions_run_in_parallel_within_the_bound(job, provider):
    provider.latency = 0.02
    job("--concurrency", 5)
    assert provider.peak == 5


def test_templates_in_a_persona_stay_text(job, provider):
    text = "{{ 7 * 7 }} {% endblock %} {0} %s"
    Path("people.jsonl").write_text(json.dumps({"persona": text}))
    job("--personas", "people.jsonl")
    assert all(text in call.text for call in provider.calls if call.is_user)


def test_generate_works_inside_a_running_event_loop(provider):
    async def notebook():
        return permem_gen.generate("run", preset="demo", model="openai/m", api_base=provider.url, progress=False)

    assert asyncio.run(notebook()).state == "finished"


def test_nothing_is_traced_to_langsmith(job):
    with Provider() as spy:
        connections = []
        spy.verify_request = lambda *request: connections.append(request)
        tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": spy.url, "LANGSMITH_API_KEY": "made-up"}
        process = start(*job.arguments(), env=os.environ | tracing)
        process.communicate()
    assert (process.returncode, connections) == (0, [])
