"""What the page saves goes into a paper or a data frame as it is."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import permem_gen
from permem_gen.core.display import Table, dollars
from permem_gen.core.statistics import Estimate
from permem_gen.report.tables import page_table
from permem_gen.scoring.results_text import interval_text
from report.pages import FORMULA, MARKUP, csv_rows, region, saved, saved_frame

# Presses every button with this label, and gives what each would save. A download for each would take too long.
SAVE_ALL = """async label => {
  const [files, create, click] = [[], URL.createObjectURL, HTMLAnchorElement.prototype.click];
  URL.createObjectURL = (blob) => (files.push(blob.text()), "");
  HTMLAnchorElement.prototype.click = () => {};
  for (const button of document.querySelectorAll("button")) if (button.textContent === label) await button.click();
  [URL.createObjectURL, HTMLAnchorElement.prototype.click] = [create, click];
  return Promise.all(files);
}"""
TEXT_COLUMNS = {"benchmark", "coverage", "judge", "protocol", "model", "note", "memory", "gate", "budget", "decides"}
TEXT_COLUMNS |= {"first", "less_second", "in", "facts", "sessions", "stage", "entries", "tokens"}


def test_saved_tables_and_charts_hold_text_as_text(visit, hostile):
    page = visit(hostile, "facts?user=ann")
    assert csv_rows(saved(page, "CSV"))[1][1].startswith(f"'{FORMULA}{MARKUP}")
    assert r"| =1+1\|\*x\*\</script\>" in saved(page, "Markdown").decode()
    latex = saved(page, "LaTeX").decode()
    assert r"\$\{title\} \$\$1 \textbackslash{}input\{x\} 50\% \& \permemchar{B208}{눈}\_" in latex
    svg = ElementTree.fromstring(saved(page, "SVG"))
    assert MARKUP in "".join(svg.itertext())
    assert not {"a", "img", "script"} & {node.tag.partition("}")[2] for node in svg.iter()}
    png = saved(page, "PNG")
    assert (png[1:4], int.from_bytes(png[16:20])) == (b"PNG", 2700)


def test_saved_csv_loads_in_polars_as_the_numbers_of_the_results(visit, several):
    page = visit(several, "results?folder=1")
    for text in page.evaluate(SAVE_ALL, "CSV"):
        frame = pl.read_csv(text.encode())
        assert {own.name for own in frame if not own.dtype.is_numeric() and own.count()} <= TEXT_COLUMNS
    columns = ["token_budget", "retention", "retention_low", "retention_high"]
    page = visit(several, "results?folder=0")
    results = permem_gen.Results.load(several.parent / "own")
    shown = saved_frame(page, "Memory Retention Rate").select(columns).to_numpy()
    assert shown == pytest.approx(results.frame().select(columns).to_numpy(), abs=5e-4)
    gaps = [own.difference.low for own in results.differences if own.measure == "retention"]
    assert saved_frame(page, "Paired differences")["difference_low"].to_list() == pytest.approx(gaps, abs=5e-4)
    assert saved_frame(page, "Gates, ranked").filter(gate="universal")["less_the_first_low"].item() == -0.333
    size = saved_frame(visit(several), "Size per user").filter(measure="Sessions")
    assert size.select("static", "static_max", "dynamic", "dynamic_min", "dynamic_max").row(0) == (4, 4, 21, 6, 60)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1, 1), min_size=3, max_size=3), st.floats(0, 1e6), st.integers(0, 10**10))
def test_every_printed_form_of_a_figure_gives_its_number_back(three, cost, count):
    value, low, high = three
    printed = [interval_text(Estimate(value=value, low=low, high=high), "+"), dollars(cost), f"{count:,} ms"]
    rows = [["007", *printed, f"{value:.1%}", f"{count}/20"], ["1", "0.5", "unknown", "-", "", "-"]]
    data = page_table(Table(["Name", "Gap [95%]", "Cost", "Write", "Held", "Users"], rows), {})["data"]
    first, second = (dict(zip(data["header"], row, strict=True)) for row in data["rows"])
    assert first.pop("cost") == pytest.approx(cost, abs=0.0051)
    gap = {"gap": value, "gap_low": low, "gap_high": high, "held": value}
    assert first == pytest.approx({"name": "007", **gap, "write_ms": count, "users": count, "users_of": 20}, abs=6e-4)
    assert {name: own for name, own in second.items() if own is not None} == {"name": "1", "gap": 0.5}


def test_every_saved_table_and_chart_names_its_gate_budget_and_judge(visit, several):
    for place in ("results", "facts?user=ann&gate=universal", "sessions?user=ann&gate=universal"):
        page = visit(several, place)
        files = [text for label in ("CSV", "Markdown", "LaTeX") for text in page.evaluate(SAVE_ALL, label)]
        charts = [ElementTree.fromstring(svg).find("{*}text") for svg in page.evaluate(SAVE_ALL, "SVG")]
        assert charts
        for text in [*files, *("".join(caption.itertext()) for caption in charts)]:
            assert "universal" in text
            assert ("40 tokens" in text and "verbatim" in text) or "budget or judge applies to a gate" in text, text
    with page.expect_download() as download:
        region(page, "Timeline").get_by_role("button", name="SVG").click()
    assert download.value.suggested_filename == "bench-timeline-of-ann-universal.svg"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No `pdflatex` on PATH.")
def test_saved_latex_compiles_and_fits_a_page_of_one_column_or_two(visit, several, hostile):
    places = [(several, place) for place in ("overview", "results", "results?folder=1", "facts?user=dan")]
    places.append((hostile, "facts?user=ann"))
    tables = [text for place in places for text in visit(*place).evaluate(SAVE_ALL, "LaTeX")]
    assert len(tables) > 20
    assert any("part 2 of" in table for table in tables)
    for options in ("onecolumn", "twocolumn"):
        preamble = rf"\documentclass[{options}]{{article}}\usepackage{{array,booktabs,graphicx}}\begin{{document}}"
        Path("paper.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "-draftmode", "paper.tex"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        assert done.returncode == 0, done.stdout
        assert "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout
