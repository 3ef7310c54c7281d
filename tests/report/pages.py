"""Benchmarks and results for the report's tests, and the reading of what a page saves."""

import csv
import io
import json

import polars as pl
from conftest import cli

MARKUP = "</script><!--<img src=x onerror=\"document.title='ran'\"><b>bold</b> ${title} $$1 \\input{x} 50% & 눈_"
FORMULA = "=1+1|*x*"
VIEWS = ["overview", "results", "users", "sessions?user=ann", "facts?user=ann", "search?q=kiln", "rate"]
PERSONA = "A potter from Besançon who won’t  hurry"
CROWD = {"ann": 6, "bob": 8, "cyd": 10, "dan": 60}
GATES = """
class Late:
    def __init__(self, tools):
        self.seen = 0

    def decide(self, chat):
        self.seen += 1
        return self.seen > 1


class Kiln:
    model_roles = ()

    def __init__(self, tools):
        pass

    def decide(self, chat):
        return "kiln" in chat.user_messages[-1]
"""


def write_benchmark(folder, *, sessions=None, text="", bare=False):
    """In the paper's layout. Odd sessions are long-horizon. A `bare` one has nothing but dialogues and facts."""
    sessions = sessions or {"ann": 6, "bob": 6}
    for user, count in sessions.items():
        (folder / user).mkdir(parents=True)
        for number in range(1, count + 1):
            lasting = number % 2 == 1
            fact = f"{text}I fire kiln {number} of {user} on Mondays."
            turns = [f"Hello again, {number}.", "Hello.", fact if lasting else "What is the time?", "Noted."]
            asked = {"probing_question": f"When is kiln {number} fired?", "answer": "Mondays"}
            memory = {"type": "user_profile", "fact": fact, **({} if bare else {"evidence_turn": 2, **asked})}
            session = {
                "dialogue": [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)],
                "gt_memory": [memory] * lasting,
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
        (folder / "personas.jsonl").write_text(json.dumps({"uuid": "ann", "persona": text + PERSONA}) + "\n")
        (folder / "static_cutoffs.csv").write_text("uuid,last_static_session\n" + "".join(f"{u},4\n" for u in sessions))
    (folder.parent / "late.py").write_text(GATES)
    return folder


def succeed(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 0, result.output
    return result


def scored_report(folder, **kind):
    bench = write_benchmark(folder / "bench", **kind)
    scoring = ["--gate", "universal", "--gate", f"{folder}/late.py:Late", "--budget", 2, "--budget", 50]
    succeed("evaluate", bench, "--judge", "verbatim", *scoring, "--out", folder / "results")
    succeed("report", bench, "--results", folder / "results", "--out", folder / "report.html")
    return folder / "report.html"


def region(page, name):
    return page.get_by_role("region", name=name).first


def answer(page, question):
    return page.get_by_role("group", name=question)


def saved(place, label):
    """The file that a button of this page, or of this part of one, saves."""
    with getattr(place, "page", place).expect_download() as download:
        place.get_by_role("button", name=label, exact=True).first.dispatch_event("click")
    return download.value.path().read_bytes()


def saved_frame(page, table):
    return pl.read_csv(saved(region(page, table), "CSV"))


def csv_rows(data):
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")))
