"""Reading a report in a real browser: its views, links, search, themes and print."""

import re
from functools import partial
from pathlib import Path

import pytest
from conftest import cli
from playwright.sync_api import expect

import permem_gen
from permem_gen.report import users
from permem_gen.report.paths import PathHider
from report.pages import MARKUP, VIEWS, answer, region, scored_report, succeed

PHONE = {"width": 360, "height": 700}


def test_a_reader_opens_a_user_and_a_session_and_follows_a_fact_to_its_turn(visit):
    succeed("report", "sample", "--out", "sample.html")
    page = visit("sample.html")
    expect(page.locator(".tiles")).to_contain_text("Sessions320")
    expect(answer(page, "Did the data pass its audit?")).to_contain_text("Yes. None of its 19 checks failed.")
    expect(answer(page, "Do its labels need")).to_contain_text("They seem to. One session's words tell little")
    expect(region(page, "Audit")).to_contain_text("✓ PassedThe structure is sound")
    page.get_by_role("link", name="Users", exact=True).click()
    page.get_by_role("link", name="u01").click()
    expect(page.locator(".chart")).to_contain_text("Low-sodium suppers for Otis")
    expect(page.locator(".chart")).to_contain_text("Shift")
    page.locator(".chart a[*|href$='session=2']").dispatch_event("click")
    page.locator(".memories li", has_text="shellfish allergy").get_by_text("Show evidence").click()
    expect(page.locator(".turn:focus")).to_contain_text("I'm allergic to shellfish")
    expect(page.locator(".turn:focus")).to_be_in_viewport()
    page.get_by_text("Superseded by f13").click()
    expect(page.locator(".memories [aria-current]")).to_contain_text("Supersedes f1")
    page.go_back()
    expect(page.locator(".turn[aria-current]")).to_contain_text("shellfish")


def test_the_keyboard_steps_through_sessions_and_searches(visit, plain):
    page = visit(plain, "sessions?user=ann")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("heading", name="Step 2")).to_be_visible()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("KILN 3 of bob")
    expect(page.get_by_role("status")).to_have_text("2 matches")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".turn:focus mark")).to_have_text("kiln 3 of bob")


def test_results_show_retention_gate_errors_and_why_facts_were_lost(visit, plain):
    page = visit(plain, "results")
    expect(region(page, "Retention against tokens")).to_contain_text("raw behind universal at 50 entries: 1.000 [1.000")
    assert str(plain.parent) not in page.content()
    expect(visit(plain, "sessions?user=ann").locator(".chart")).to_contain_text("Gate error: skipped (1)")
    page.get_by_label("Gate", exact=True).select_option("universal")
    expect(page.locator(".chart")).to_contain_text("Gate error: stored (3)")
    page.get_by_role("link", name="Facts").click()
    expect(page.locator("tbody tr").first).to_contain_text("Held 1, Evicted 2–6")
    page.get_by_label("Gate", exact=True).select_option("late.py:Late")
    expect(page.locator("tbody tr").first).to_contain_text("Gated out 1–6")


def test_the_gate_chosen_under_facts_is_that_of_the_timeline_and_back_returns_to_the_same_place(visit, several):
    page = visit(several, "facts?user=dan")
    page.get_by_label("Gate", exact=True).select_option("oracle")
    expect(region(page, "Fact histories")).to_contain_text("Gate: oracle")
    page.get_by_label("Budget", exact=True).select_option("4,000 tokens")
    expect(region(page, "Fact histories")).to_contain_text("Budget: 4,000 tokens")
    link = page.locator("tbody a").last
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    link.click()
    expect(region(page, "Timeline")).to_contain_text("Gate: oracle")
    assert top > 1000 > page.evaluate("scrollY")
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(region(page, "Fact histories")).to_contain_text("Gate: oracle. Budget: 4,000 tokens")
        assert page.evaluate("scrollY") == top
    page.get_by_role("link", name="Search").click()
    page.get_by_role("searchbox").fill("of dan")
    hit = page.locator(".hits a").nth(40)
    hit.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    hit.click()
    expect(region(page, "Timeline")).to_contain_text("Gate: oracle")
    page.go_back()
    expect(page.get_by_role("status")).to_have_text("60 matches")
    assert page.evaluate("scrollY") == top


@pytest.mark.parametrize(
    ("query", "where", "found", "matches"),
    [
        ("besancon", "persona", "Besançon", "1 match"),
        ("won't hurry", "persona", "won’t hurry", "1 match"),
        ("trivia", "domain", "Trivia", "2 matches"),
        ("studio", "project", "studio", "2 matches"),
        ("step 4", "title", "Step 4", "2 matches"),
        ("kiln 3 fired?", "fact f2", "kiln 3 fired?", "2 matches"),
    ],
)
def test_search_finds_any_text_however_it_is_typed(visit, plain, query, where, found, matches):
    page = visit(plain, f"search?q={query}")
    expect(page.get_by_role("status")).to_have_text(matches)
    expect(page.locator(".hits .muted").first).to_contain_text(where)
    expect(page.locator(".hits mark").first).to_have_text(found)


def test_a_tap_on_a_phone_opens_the_session_under_the_finger(tab, visit, several):
    phone = tab.context.browser.new_context(viewport=PHONE, has_touch=True, is_mobile=True)
    page = visit(several, "sessions?user=dan&gate=-", phone.new_page())
    lasting = page.locator(".chart svg").first.locator("g[aria-label=dot]:not(.chosen)").first.locator("circle, path")
    for index, beside in [(1, 0), (14, 7), (15, -7), (29, 0)]:
        lasting.nth(index).evaluate("dot => dot.scrollIntoView({block: 'center', inline: 'center'})")
        box = lasting.nth(index).bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2 + beside, box["y"] + box["height"] / 2)
        expect(page.get_by_role("heading", name=f"Step {2 * index + 1}", exact=True)).to_be_visible()
    phone.close()


def test_a_dark_page_prints_light_and_whole(visit, several):
    colours = "[getComputedStyle(document.body).color, getComputedStyle(document.querySelector('.chart svg')).color]"
    page = visit(several, "results")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    dark = page.evaluate(colours)
    page.evaluate(f"addEventListener('beforeprint', () => (window.printed = {colours}), {{once: true}})")
    page.pdf(page_ranges="1")
    assert page.evaluate("printed") == ["rgb(27, 36, 48)"] * 2
    assert page.evaluate(colours) == dark == ["rgb(230, 235, 242)"] * 2


def test_a_term_is_explained_where_it_appears(visit, plain):
    page = visit(plain, "results")
    region(page, "Gates, ranked").get_by_role("button", name="FNR").click()
    expect(page.get_by_role("tooltip")).to_contain_text("long-horizon sessions that the gate skipped")
    expect(page.get_by_role("tooltip")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.get_by_role("tooltip")).to_be_hidden()
    answer(page, "Which gate leads?").get_by_role("button", name="F1").press("Enter")
    expect(page.get_by_role("tooltip")).to_contain_text("precision and recall")


def test_markup_stays_text_in_every_view(visit, hostile):
    for place in VIEWS:
        page = visit(hostile, place)
        if place not in ("overview", "results", "rate"):
            expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
    assert page.title() == "bench · permem-gen report"


def test_every_view_fits_a_phone_and_the_theme_follows_the_system_until_chosen(visit, hostile):
    page = visit(hostile, "users")
    page.set_viewport_size(PHONE)
    for place in VIEWS:
        assert visit(hostile, place).evaluate("document.documentElement.scrollWidth") == 360, place
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_data_with_no_labels_personas_or_evidence_turns_is_shown(visit, tmp_path):
    report = scored_report(tmp_path, bare=True)
    for place in VIEWS:
        assert not re.search("Nothing to show|undefined|null|NaN", visit(report, place).inner_text("main")), place
    page = visit(report, "sessions?user=ann")
    expect(page.locator(".chart")).to_contain_text("Stored by the gate (5)")
    expect(page.locator(".memories")).to_contain_text("No evidence turn is recorded.")
    expect(visit(report, "sessions?user=eve").get_by_role("note")).to_have_text("This report holds no user “eve”.")


@pytest.mark.parametrize("limit", ["MOST_USERS", "MOST_BYTES"])
def test_a_large_benchmark_is_sampled_the_same_way_each_time_and_says_so(visit, plain, monkeypatch, limit):
    monkeypatch.setattr(users, limit, 1)
    first, second = (permem_gen.write_report(plain.parent / "bench", name) for name in ("1.html", "2.html"))
    assert first.read_bytes() == second.read_bytes()
    page = visit(first, "users")
    expect(page.get_by_role("note")).to_contain_text("a seeded sample of 1 of the 2 users")
    expect(page.locator(".people a")).to_have_count(1)
    expect(visit(first, "results").locator("main")).to_contain_text("holds no results")


def test_the_demo_ends_with_a_report_of_its_quality_cost_and_results(visit, job, monkeypatch):
    # The default judge has its own tests, and would take three quarters of this one's time.
    monkeypatch.setattr("permem_gen.scoring.job.evaluate", partial(permem_gen.evaluate, judge="verbatim"))
    output = succeed("demo", *job.connection).stdout
    assert output.endswith(f"{Path('outputs/demo/report.html')}\n")
    page = visit("outputs/demo/report.html")
    expect(page.get_by_role("region", name="Cost of generation")).to_contain_text("dialogues")
    expect(page.get_by_role("region", name="Quality")).to_contain_text("self-assessment")
    expect(visit("outputs/demo/report.html", "results").locator(".chart").first).to_contain_text("recurrence")


def test_results_of_another_benchmark_are_refused_wherever_they_stand(plain, hostile):
    bench, own = plain.parent / "bench", plain.parent / "results"
    for results, out, message in [
        (hostile.parent / "results", "x.html", "holds results for another benchmark"),
        (bench, "x.html", "has no results.json"),
        (own, "part", "not the name of an HTML file"),
    ]:
        result = cli("report", bench, "--results", results, "--results", own, "--out", out)
        assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert not Path("x.html").exists()


def test_paths_are_cut_to_their_last_part_and_stay_distinct():
    names = ["snapshots:/home/ann lee/a/mem", "snapshots:~/b/mem", r"C:\Users\ann\gate.py:Late", "local//models/x.gguf"]
    assert PathHider(names)(names) == ["snapshots:mem", "snapshots:mem (2)", "gate.py:Late", "local/x.gguf"]
    assert PathHider([])("Cannot read /home/ann/f.txt, so 1 / 2 of openai/gpt-5 failed") == (
        "Cannot read f.txt, so 1 / 2 of openai/gpt-5 failed"
    )
