"""Rating in the page loses no work, and the next report shows how far raters agree."""

import csv
import json
import re
from pathlib import Path

import pytest
from conftest import cli
from playwright.sync_api import expect

import permem_gen
from permem_gen.rating.sheets import Subject, draw_sample, draw_subjects, item_id
from report.pages import answer, csv_rows, saved, saved_frame, succeed

RATE_SOME = """count => {
  for (let done = 0; done < count; done++) {
    document.querySelector("input[type=radio]").click();
    [...document.querySelectorAll("button")].find((button) => button.textContent === "Next")?.click();
  }
}"""


@pytest.fixture(scope="module")
def items(plain):
    return draw_sample(permem_gen.load(plain.parent / "bench"))


def start_rating(page, name):
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    page.locator(".item").wait_for()
    return page


def test_ratings_survive_a_reload_stay_apart_by_rater_and_are_read_back(visit, plain, items):
    page = start_rating(visit(plain, "rate"), "Zoë")
    expect(page.locator(".item")).to_have_text(items[0].text)
    assert not re.search("long-horizon|transient|Pottery|Trivia", page.inner_text("main"))
    page.get_by_role("radio", name="skip").check()
    page.get_by_label("Comment").fill('=SUM(A1), "so"\nthere')
    page.reload()
    expect(page.locator(".item")).to_have_text(items[1].text)
    page.get_by_role("radio", name="store").check()
    page.get_by_role("button", name="Next").click()
    page.get_by_label("Comment").fill("I cannot tell")
    Path("zoe.csv").write_bytes(saved(page, "Save ratings"))
    assert csv_rows(Path("zoe.csv").read_bytes()) == [
        ["item", "rater", "answer", "comment"],
        [items[0].id, "Zoë", "skip", '\'=SUM(A1), "so"\nthere'],
        [items[1].id, "Zoë", "store", ""],
        [items[2].id, "Zoë", "", "I cannot tell"],
    ]
    page.get_by_role("button", name="Change rater").click()
    expect(start_rating(page, "Max").get_by_role("status")).to_contain_text("0 of")
    assert "Zoë" in succeed("quality", plain.parent / "bench", "--ratings", "zoe.csv").stdout


def test_a_tab_that_was_opened_earlier_keeps_and_shows_what_another_rated(visit, several):
    earlier = start_rating(visit(several, "rate"), "Ann")
    later = visit(several, "rate", earlier.context.new_page())
    later.get_by_label("Comment").fill("From the later tab")
    later.evaluate(RATE_SOME, 17)
    expect(earlier.get_by_role("status")).to_contain_text("17 of")
    expect(earlier.get_by_label("Comment")).to_have_value("From the later tab")
    earlier.get_by_role("radio", name="skip").check()
    expect(later.get_by_role("status")).to_contain_text("17 of")
    later.close()
    _, first, *rest = csv_rows(saved(earlier, "Save ratings"))
    assert (first[2:], [row[2] for row in rest]) == (["skip", "From the later tab"], ["store"] * 16)


def test_the_last_item_says_what_is_left_and_then_that_all_is_done(visit, plain, items):
    page = start_rating(visit(plain, "rate"), "Ann")
    page.get_by_role("button", name="Next").click()
    page.evaluate(RATE_SOME, len(items) - 1)
    expect(page.locator(".ending")).to_have_text("That was the last item. You have left 1 item unrated.")
    page.get_by_role("button", name="Go to the first unrated item").click()
    page.get_by_role("radio", name="skip").check()
    expect(page.locator(".ending")).to_have_text("Done: every item is rated. Now save.")
    assert len(csv_rows(saved(page, "Save ratings"))) == 1 + len(items)
    expect(page.locator(".ending")).to_have_text("Done: every item is rated. Hand in ratings-ann.csv.")
    page.get_by_label("Comment").fill("One more thing")
    expect(page.get_by_role("status")).to_contain_text("Not yet saved to a file")


def test_answers_that_the_first_release_kept_in_the_browser_are_still_there(visit, plain, items):
    page = start_rating(visit(plain, "rate"), "Ann")
    [key] = page.evaluate("Object.keys(localStorage)")
    kept = json.dumps({items[0].id: {"answer": "skip", "comment": "Old"}})
    page.evaluate("pair => localStorage.setItem(...pair)", [f"{key.replace('rater', 'ratings')}:Ann", kept])
    page.reload()
    assert csv_rows(saved(page, "Save ratings"))[1:] == [[items[0].id, "Ann", "skip", "Old"]]


def test_the_report_shows_how_far_people_agree_with_the_labels_and_with_a_model(visit, plain):
    benchmark = permem_gen.load(plain.parent / "bench")
    subjects = [subject for subject in draw_subjects(benchmark, 0, 20) if subject.task == "label"][:4]

    def row(subject, rater, right):
        store = (subject.session_id % 2 == 1) == right
        return {"item": item_id(subject, benchmark[subject.user]), "rater": rater, "answer": ("skip", "store")[store]}

    with Path("ann.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, ["item", "rater", "answer"])
        sheet.writeheader()
        sheet.writerows(row(subject, "Ann", right=index > 0) for index, subject in enumerate(subjects))
    by_model = [row(subject, "big", right=False) for subject in subjects]
    by_model += [row(Subject("history", *subject[1:]), "big", right=True) for subject in subjects]
    Path("panel").mkdir()
    Path("panel/ratings.jsonl").write_text("".join(json.dumps(r | {"rater_kind": "model"}) + "\n" for r in by_model))
    succeed("report", plain.parent / "bench", "--ratings", "ann.csv", "--ratings", "panel", "--out", "rated.html")
    page = visit("rated.html")
    expect(answer(page, "Do people agree")).to_contain_text("1 person gave the benchmark's label in 75% of 4 ratings.")
    expect(answer(page, "Do people agree")).to_contain_text("agreed with the models in 25% of 4 comparisons")
    expect(answer(page, "Do its labels")).to_contain_text("for 0% of 4 sessions from one chat, and for 100% with the")
    pairs = saved_frame(page, "Agreement between raters").filter(rater="human: Ann")
    assert pairs.select("compared_with", "same_answer").rows() == [
        ("model: big", 0.25),
        ("the benchmark's labels", 0.75),
    ]
    refused = cli("report", plain.parent / "bench", "--ratings", ".", "--out", "x.html")
    assert (refused.exit_code, "Give --ratings each sheet" in refused.stderr) == (2, True)
