"""The report, in a real browser."""

import csv
import io
import json
import os
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import cli
from playwright.sync_api import expect, sync_playwright

import permem_gen
from permem_gen.rating.sheets import draw_sample
from permem_gen.report import users
from permem_gen.report.paths import PathHider

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\"><b>bold</b> ${title} $$1 \\input{x} 50% & 눈_"
FORMULA = "=1+1|*x*"
VIEWS = ["overview", "results", "users", "sessions?user=ann", "facts?user=ann", "search?q=kiln", "rate"]
GATE = """
class Late:
    def __init__(self, tools):
        self.seen = 0

    def decide(self, chat):
        self.seen += 1
        return self.seen > 1
"""


def write_benchmark(folder, *, text="", bare=False):
    """Two users of six sessions, in the paper's layout. A `bare` one has nothing but dialogues and facts."""
    for user in ("ann", "bob"):
        (folder / user).mkdir(parents=True)
        for number in range(1, 7):
            lasting = number % 2 == 1
            fact = f"{text}I fire kiln {number} of {user} on Mondays."
            turns = [f"Hello again, {number}.", "Hello.", fact if lasting else "What is the time?", "Noted."]
            session = {
                "dialogue": [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)],
                "gt_memory": [{"type": "user_profile", "fact": fact, "evidence_turn": None if bare else 2}] * lasting,
            }
            labels = {
                "month": number,
                "memory_required": lasting,
                "domain": text + ("Pottery" if lasting else "Trivia"),
                "project_id": 1 if lasting else None,
                "project_title": f"{text}A studio" * lasting,
                "event_id": number,
                "event_title": f"{text}Step {number}",
            }
            (folder / user / f"session_{number:04}.json").write_text(json.dumps(session if bare else session | labels))
    if not bare:
        (folder / "personas.jsonl").write_text(json.dumps({"uuid": "ann", "persona": f"{text}A potter"}) + "\n")
        (folder / "static_cutoffs.csv").write_text("uuid,last_static_session\nann,4\nbob,4\n")
    return folder


def succeed(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    return result


def scored_report(folder, **kind):
    bench = write_benchmark(folder / "bench", **kind)
    (folder / "late.py").write_text(GATE)
    scoring = ["--gate", "universal", "--gate", f"{folder}/late.py:Late", "--budget", 2, "--budget", 50]
    succeed("evaluate", bench, "--judge", "verbatim", *scoring, "--out", folder / "results")
    succeed("report", bench, "--results", folder / "results", "--out", folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return scored_report(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return scored_report(tmp_path_factory.mktemp("hostile"), text=FORMULA + MARKUP)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("No `chromium` on PATH. Install it.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails if the page asks for anything, logs anything or throws."""
    context = browser.new_context()
    page, complaints = context.new_page(), []
    page.on("request", lambda r: r.is_navigation_request() or r.url.startswith("data:") or complaints.append(r.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    def open_at(report, place="overview"):
        page.evaluate("document.querySelector('main')?.replaceChildren()")
        page.goto(f"{Path(report).resolve().as_uri()}#{place}")
        page.locator("h1").wait_for()
        return page

    yield open_at
    context.close()
    assert complaints == []


def saved(page, label, region=None):
    with page.expect_download() as download:
        (page.get_by_role("region", name=region) if region else page).get_by_role("button", name=label).click()
    return download.value.path().read_bytes()


def csv_rows(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def test_a_reader_opens_a_user_and_a_session_and_follows_a_fact_to_its_turn(visit):
    succeed("report", "sample", "--out", "sample.html")
    page = visit("sample.html")
    expect(page.locator(".tiles")).to_contain_text("Sessions320")
    expect(page.get_by_role("region", name="Audit")).to_contain_text("Pass")
    page.get_by_role("link", name="Users").click()
    page.get_by_role("link", name="u01").click()
    expect(page.locator(".chart")).to_contain_text("Low-sodium suppers for Otis")
    expect(page.locator(".chart")).to_contain_text("Shift")
    page.locator(".chart a").nth(1).click()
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
    expect(page.get_by_role("region", name="Retention against budget")).to_contain_text("universal at 50: 1.000 [1.000")
    assert str(plain.parent) not in page.content()
    expect(visit(plain, "sessions?user=ann").locator(".chart")).to_contain_text("Gate error: skipped (1)")
    page.get_by_label("Gate", exact=True).select_option("universal")
    expect(page.locator(".chart")).to_contain_text("Gate error: stored (3)")
    page.get_by_role("link", name="Facts").click()
    expect(page.locator("tbody tr").first).to_contain_text("Held 1, Evicted 2–6")
    page.get_by_label("Memory", exact=True).select_option("raw behind late.py:Late, 50 entries")
    expect(page.locator("tbody tr").first).to_contain_text("Gated out 1–6")


def test_ratings_survive_a_reload_stay_apart_by_rater_and_are_read_back(visit, plain):
    bench = plain.parent / "bench"
    first, second, *_ = draw_sample(permem_gen.load(bench))
    page = visit(plain, "rate")
    page.get_by_label("Your name").fill("Zoë")
    page.keyboard.press("Enter")
    expect(page.locator(".item")).to_have_text(first.text)
    assert not re.search("long-horizon|transient|Pottery|Trivia", page.inner_text("main"))
    page.get_by_role("radio", name="skip").check()
    page.get_by_label("Comment").fill('=SUM(A1), "so"\nthere')
    page.reload()
    expect(page.locator(".item")).to_have_text(second.text)
    page.get_by_role("radio", name="store").check()
    Path("zoe.csv").write_bytes(saved(page, "Save ratings"))
    assert csv_rows(Path("zoe.csv").read_bytes()) == [
        ["item", "rater", "answer", "comment"],
        [first.id, "Zoë", "skip", '\'=SUM(A1), "so"\nthere'],
        [second.id, "Zoë", "store", ""],
    ]
    page.get_by_role("button", name="Change rater").click()
    page.get_by_label("Your name").fill("Max")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("0 of")
    assert "Zoë" in succeed("quality", bench, "--ratings", "zoe.csv").stdout


def test_markup_stays_text_in_every_view(visit, hostile):
    for place in VIEWS:
        page = visit(hostile, place)
        if place not in ("overview", "results", "rate"):
            expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
    assert page.title() == "bench · permem-gen report"


def test_saved_tables_and_charts_hold_text_as_text(visit, hostile):
    page = visit(hostile, "facts?user=ann")
    assert csv_rows(saved(page, "CSV"))[1][1].startswith(f"'{FORMULA}{MARKUP}")
    assert r"| =1+1\|\*x\*\</script\>" in saved(page, "Markdown").decode()
    assert r"\$\{title\} \$\$1 \textbackslash{}input\{x\} 50\% \& 눈\_" in saved(page, "LaTeX").decode()
    svg = ElementTree.fromstring(saved(page, "SVG"))
    assert MARKUP in "".join(svg.itertext())
    assert not {"a", "img", "script"} & {node.tag.partition("}")[2] for node in svg.iter()}
    png = saved(page, "PNG")
    assert (png[1:4], int.from_bytes(png[16:20])) == (b"PNG", 2700)


def test_every_view_fits_a_phone_and_the_theme_follows_the_system_until_chosen(visit, hostile):
    page = visit(hostile, "users")
    page.set_viewport_size({"width": 360, "height": 700})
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


def test_the_demo_ends_with_a_report_of_its_quality_cost_and_results(visit, job):
    output = succeed("demo", *job.connection).stdout
    assert output.endswith(f"{Path('outputs/demo/report.html')}\n")
    page = visit("outputs/demo/report.html")
    expect(page.get_by_role("region", name="Cost of generation")).to_contain_text("dialogues")
    expect(page.get_by_role("region", name="Quality")).to_contain_text("self-assessment")
    expect(visit("outputs/demo/report.html", "results").locator(".chart").first).to_contain_text("recurrence")


def test_results_of_part_of_a_benchmark_are_accepted_and_those_of_another_are_refused(plain, hostile):
    bench = plain.parent / "bench"
    succeed("gate", bench, "--gate", "universal", "--users", 1, "--variant", "static", "--sessions", 3, "--out", "part")
    succeed("report", bench, "--results", "part", "--out", "part.html")
    for results, out, message in [
        (hostile.parent / "results", "x.html", "holds results for another benchmark"),
        (bench, "x.html", "has no results.json"),
        ("part", "part", "not the name of an HTML file"),
    ]:
        result = cli("report", bench, "--results", results, "--out", out)
        assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert not Path("x.html").exists()


def test_paths_are_cut_to_their_last_part_and_stay_distinct():
    names = ["snapshots:/home/ann lee/a/mem", "snapshots:~/b/mem", r"C:\Users\ann\gate.py:Late", "local//models/x.gguf"]
    assert PathHider(names)(names) == ["snapshots:mem", "snapshots:mem (2)", "gate.py:Late", "local/x.gguf"]
    assert PathHider([])("Cannot read /home/ann/f.txt, so 1 / 2 of openai/gpt-5 failed") == (
        "Cannot read f.txt, so 1 / 2 of openai/gpt-5 failed"
    )
