"""The report says who leads, compares only like with like, and marks what is partial."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import permem_gen
from permem_gen.scoring.comparison import compare
from report.pages import answer, region, saved, saved_frame


def test_the_top_says_in_plain_words_what_failed_and_who_leads(visit, several):
    page = visit(several)
    expect(answer(page, "Did the data pass its audit?")).to_contain_text("No. ")
    expect(answer(page, "Did the data pass its audit?")).to_contain_text("What failed: length predicts the label")
    expect(answer(page, "Do its labels need")).to_contain_text("No. A session's length, domain and place")
    systems = answer(page, "Which memory system leads?")
    expect(systems).to_contain_text("raw behind mine (own) leads at 40 tokens")
    expect(systems).to_contain_text("Partial 4 systems on 3 of 4 users (ann, bob and cyd), by the verbatim judge")
    expect(systems).to_contain_text("3 systems on all 4 users, by the verbatim judge: raw behind mine (own) leads")
    gates = answer(visit(several, "results"), "Which gate leads?")
    expect(gates).to_contain_text("mine (own) leads, by a significant margin.")
    expect(gates).to_contain_text("ahead of universal by 0.333 [0.333, 0.333]")


def test_two_users_are_too_few_to_call_a_margin_significant(visit, plain):
    gates = answer(visit(plain), "Which gate leads?")
    expect(gates).to_contain_text("universal leads, on too few users to tell whether the margin is significant.")


def test_the_lead_is_decided_at_the_budget_that_every_system_has(visit, plain):
    kiln = {"use": f"{plain.parent}/late.py:Kiln", "name": "kiln"}
    permem_gen.evaluate(plain.parent / "bench", "kiln", gate=kiln, budget=2, judge="verbatim", progress=False)
    report = permem_gen.write_report(plain.parent / "bench", "r.html", results=[plain.parent / "results", "kiln"])
    systems = answer(visit(report), "Which memory system leads?")
    expect(systems.locator(".verdict")).to_have_text(re.compile(r"^raw behind kiln leads at 2 entries, [^.]*\.$"))
    expect(systems).to_contain_text("At 50 entries (2 of the 3 systems), raw behind universal has retention 1.000")


def test_folders_are_compared_on_the_users_that_they_share_as_if_only_those_were_scored(visit, several):
    alike = {"judge": "verbatim", "budget": "none", "token_budget": [40, 4000], "users": 3, "progress": False}
    mine = {"use": f"{several.parent}/late.py:Kiln", "name": "mine (own)"}
    permem_gen.evaluate(several.parent / "bench", "three", gate=["universal", mine], **alike)
    wanted = {
        (own.token_budget, own.memory, own.gate): (own.rank, *dict(own.retention).values(), own.behind_first)
        for own in compare("three", several.parent / "model").standings
    }
    page = visit(several, "results")
    rows = saved_frame(page, "Memory systems, ranked").filter(decides="online").rows(named=True)
    assert len(rows) == len(wanted) == 6
    for row in rows:
        *figures, gap = wanted[row["token_budget"], row["memory"], row["gate"]]
        shown = [row[name] for name in ("rank", "retention", "retention_low", "retention_high", "less_the_first_low")]
        assert shown == pytest.approx([*figures, gap and gap.low], abs=5e-4)
        assert (row["users"], row["coverage"]) == (3, "partial: 3 of 4 users (ann, bob and cyd)")
    notes = page.get_by_role("note")
    expect(notes.first).to_contain_text("The scores of own are cut down to these users")
    expect(notes.nth(1)).to_contain_text("raw behind mine (paper), mine (paper) from paper: not scored on all of these")
    expect(notes.nth(1)).to_contain_text("scored under another judge or protocol")
    chart = region(page, "Retention against tokens").locator(".chart")
    expect(chart).to_contain_text("summary behind universal at 40 tokens")
    expect(chart).to_contain_text("raw behind universal at 40 tokens")
    expect(chart).not_to_contain_text("paper")
    page.get_by_label("Compare").select_option(
        label="3 systems and 3 gates on all 4 users; verbatim judge, exact protocol"
    )
    expect(chart).not_to_contain_text("summary")
    expect(region(page, "Retention against tokens")).not_to_contain_text("Partial")


def test_cost_is_in_tokens_where_a_price_is_unknown_and_an_unknown_cost_is_not_drawn_as_zero(visit, several, plain):
    page = visit(several, "results")
    chart = region(page, "Retention against cost")
    expect(chart).to_contain_text("no known price, so cost is in model tokens")
    # The scripted model takes 110 tokens a call, and `summary` makes one call a session.
    expect(chart).to_contain_text(
        "summary behind universal at 40 tokens: 0.000 [0.000, 0.000]; Model tokens per 100 sessions: 11,000"
    )
    summary = saved_frame(page, "Memory systems, ranked").filter(memory="summary")
    assert summary.select("calls_per_100_sessions", "cost_per_100_sessions").rows() == [(100, None)] * 2
    chart = region(visit(plain, "results"), "Retention against cost")
    expect(chart).to_contain_text("No system here is known to call a model")
    expect(chart).to_contain_text("Model calls are unknown for: raw behind late.py:Late")


def test_cost_is_in_dollars_where_every_model_has_a_price(visit, plain, provider):
    prices = {"openai/scripted": {"input": 1, "output": 1000, "cached_input": 0.5}}
    model = {"model": "openai/scripted", "api_base": provider.url, "prices": prices, "progress": False}
    permem_gen.gate(plain.parent / "bench", "priced", gate="greedy", **model)
    report = permem_gen.write_report(plain.parent / "bench", "r.html", results=["priced", plain.parent / "results"])
    chart = region(visit(report, "results"), "F1 against cost")
    expect(chart).to_contain_text("US dollars per 100 sessions: 1.01")
    expect(chart).to_contain_text("Not drawn, as the cost is unknown: late.py:Late")


def test_results_on_a_part_are_marked_so_on_the_page_and_in_every_saved_file(visit, plain):
    bench = plain.parent / "bench"
    cuts = {
        "all 2 users, only each user's first 3 sessions": {"sessions": 3},
        "1 of 2 users (ann)": {"users": 1},
        "all 2 users, only the sessions before the shift (static)": {"variant": "static"},
    }
    for number, cut in enumerate([*cuts.values(), {"sessions": 99}]):
        permem_gen.gate(bench, f"part{number}", gate="universal", progress=False, **cut)
    report = permem_gen.write_report(bench, "parts.html", results=sorted(Path().glob("part?")))
    for number, extent in enumerate(cuts):
        table = visit(report, f"results?folder={number}").get_by_role("region", name="Gates", exact=True)
        expect(table).to_contain_text("Partial")
        assert f"partial: {extent}" in saved(table, "CSV").decode()
    for label in ("Markdown", "LaTeX"):
        assert f"Partial: {extent}." in saved(table, label).decode()
    table = visit(report, "results?folder=3").get_by_role("region", name="Gates", exact=True)
    assert "complete: all 2 users" in saved(table, "CSV").decode()
    table.page.get_by_label("Compare").select_option(label="1 gate on all 2 users, only each user's first 3 sessions")
    expect(region(table.page, "F1 of each gate")).to_contain_text("Partial")
    assert "Partial: all 2 users, only each user's first 3 sessions." in saved(table.page, "SVG").decode()


def test_a_missing_score_takes_its_user_out_of_the_comparison(visit, plain):
    Path("shy.py").write_text(
        "class Shy:\n    def __init__(self, tools): pass\n"
        "    def decide(self, chat): return 1 / ('of bob' not in chat.user_messages[-1]) > 0\n"
    )
    with pytest.raises(permem_gen.PermemError, match="missing"):
        permem_gen.gate(plain.parent / "bench", "shy", gate="shy.py:Shy", progress=False)
    page = visit(permem_gen.write_report(plain.parent / "bench", "shy.html", results="shy"), "results")
    assert (
        saved_frame(page, "Gates, ranked").select("users", "coverage").rows()
        == [(1, "partial: 1 of 2 users (ann)")] * 2
    )
    expect(page.get_by_role("note").last).to_have_text("Partial: all 2 users, 1 score missing.")
