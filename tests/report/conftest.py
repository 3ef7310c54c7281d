"""One browser, and each report built once, for all of these tests."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from provider import Provider

import permem_gen
from report.pages import CROWD, FORMULA, MARKUP, scored_report, succeed, write_benchmark

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WIDE = {"width": 1280, "height": 720}


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    return scored_report(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return scored_report(tmp_path_factory.mktemp("hostile"), text=FORMULA + MARKUP)


@pytest.fixture(scope="session")
def several(tmp_path_factory):
    """Three folders: `own` on all four users, a model with no price on three, and another protocol on one."""
    folder = tmp_path_factory.mktemp("several")
    bench = write_benchmark(folder / "bench", sessions=CROWD)
    kiln, late = ({"use": f"{folder}/late.py:{name}", "name": "mine"} for name in ("Kiln", "Late"))
    alike = {"judge": "verbatim", "budget": "none", "token_budget": [40, 4000], "progress": False}
    permem_gen.evaluate(bench, folder / "own", gate=["universal", kiln, "oracle"], **alike)
    with Provider() as provider:
        model = {"model": "openai/scripted", "api_base": provider.url}
        permem_gen.evaluate(bench, folder / "model", gate="universal", memory="summary", users=3, **model, **alike)
    permem_gen.evaluate(bench, folder / "paper", gate=late, users=1, protocol="reference", **alike)
    results = [part for name in ("own", "model", "paper") for part in ("--results", folder / name)]
    succeed("report", bench, *results, "--out", folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="package")
def tab():
    """Not for the whole session: while Playwright runs, no other test could start an event loop."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("No `chromium` on PATH. Install it.")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_context(viewport=WIDE)
        page = context.new_page()
        page.complaints = complaints = []
        context.on("request", lambda r: r.is_navigation_request() or r.url[:5] == "data:" or complaints.append(r.url))
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        yield page


@pytest.fixture
def visit(tab):
    """Opens a report. The test fails if the page asks for anything, logs anything or throws."""

    def open_at(report, place="overview", page=tab):
        address = f"{Path(report).resolve().as_uri()}#{place}"
        page.evaluate("document.querySelector('main')?.replaceChildren()")
        page.reload() if page.url == address else page.goto(address)
        page.locator("h1").wait_for()
        return page

    yield open_at
    if tab.url.startswith("file:"):
        tab.evaluate("localStorage.clear()")
    tab.set_viewport_size(WIDE)
    tab.emulate_media(media="screen", color_scheme="light")
    complaints, tab.complaints[:] = list(tab.complaints), []
    assert complaints == []
