import csv
import io
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from conftest import cli
from provider import error

import permem_gen
from permem_gen.core.resources import shipped
from permem_gen.core.statistics import gwet_ac1
from permem_gen.rating.sheets import draw_sample


def test_ac1_of_four_raters_with_gaps_is_that_of_the_irrcac_manual():
    """The example `raw_4raters` in the documentation of irrCAC.raw, for Python."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert gwet_ac1(units, "12345") == pytest.approx(0.77544, abs=5e-6)


def test_ac1_of_two_raters_is_that_of_the_irrcac_manual():
    """The example `table_cont3x3abstractors` in the documentation of irrCAC.table."""
    table = Counter({"EE": 13, "AA": 20, "AN": 7, "NA": 4, "NN": 56})
    assert gwet_ac1(list(table.elements()), "EAN") == pytest.approx(0.84933, abs=5e-6)


def test_ac1_of_yes_and_no():
    yes, no = True, False
    assert gwet_ac1([[yes, yes]] * 99 + [[yes, no]]) == pytest.approx(0.990, abs=5e-4)  # the paper's 99.5 and 99.0
    assert gwet_ac1([[yes, yes, yes], [yes, yes, no]]) == pytest.approx((2 / 3 - 5 / 18) / (1 - 5 / 18))
    assert gwet_ac1([[yes], [no], []]) is None


def test_the_sample_is_seeded_nested_and_blind():
    benchmark = permem_gen.load("sample")
    small, large = draw_sample(benchmark, size=5), draw_sample(benchmark, size=200)
    assert small == draw_sample(benchmark, size=5) != draw_sample(benchmark, size=5, seed=1)
    assert set(small) < set(large)
    assert Counter(item.task for item in large) == {"label": 160, "dialogue": 160, "skeleton": 8}
    assert len({item.id for item in large if re.fullmatch("i-[0-9a-f]{12}", item.id)}) == len(large)
    with_facts = "".join(item.text for item in large if item.task != "label")
    assert all(item.text.startswith("User: ") and item.text not in with_facts for item in large[:160])


def rows_of(path, **dialect):
    return list(csv.DictReader(io.StringIO(Path(path).read_bytes().decode("utf-8-sig"), newline=""), **dialect))


def blank_sheet(source="sample", *flags):
    assert cli("quality", source, "--sheet", "blank.csv", "--size", 6, *flags).exit_code == 0
    return rows_of("blank.csv")


def filled(rows, rater, *, no=()):
    answers = [row["choices"].split(" or ")[index in no] for index, row in enumerate(rows)]
    return [row | {"rater": rater, "answer": answer} for row, answer in zip(rows, answers, strict=True)]


def save(path, rows, encoding="utf-8-sig", **dialect):
    with Path(path).open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def rated(*arguments, status=0):
    result = cli("quality", *arguments, "--json")
    assert result.exit_code == status, result.output
    document = json.loads(result.stdout)
    return document | {task["task"]: task for task in document["tasks"]}


def refusal(*arguments):
    result = cli("quality", *arguments)
    assert result.exit_code == 2, result.output
    return result.stderr


def test_people_are_compared_with_each_other_and_with_the_labels():
    rows = blank_sheet("sample", "--seed", 7)
    sheets = [save(f"{n}.csv", filled(rows, name, no=range(6, 6 + n))) for n, name in enumerate(["Ann", "Bo", "Cy"])]
    flags = [part for sheet in sheets for part in ("--ratings", sheet)]
    result = rated("sample", *flags)
    dialogue, label = result["dialogue"], result["label"]
    assert [(own["rater"], own["rater_kind"]) for own in label["raters"]] == [(n, "human") for n in ("Ann", "Bo", "Cy")]
    assert [pair["same_answer"]["value"] for pair in dialogue["pairs"]] == pytest.approx([5 / 6, 4 / 6, 5 / 6])
    assert dialogue["ac1"]["value"] == pytest.approx(gwet_ac1([[1, 0, 0], [1, 1, 0]] + [[1, 1, 1]] * 4))
    assert dialogue["ac1"]["low"] < dialogue["ac1"]["value"] < dialogue["ac1"]["high"]

    sessions = {s.dialogue[0].content: s for user in permem_gen.load("sample") for s in user.sessions}
    stored = sum(sessions[row["text"].split("\n\n")[0].removeprefix("User: ")].memory_required for row in rows[:6])
    against = next(pair for pair in label["pairs"] if pair["raters"] == ["human: Ann", "the benchmark's labels"])
    assert against["same_answer"]["value"] == pytest.approx(stored / 6)
    assert label["ac1"]["value"] == 1
    assert "human: Ann / human: Bo" in cli("quality", "sample", *flags).stdout


@pytest.mark.parametrize(
    "saved_as",
    [{"encoding": "cp1252", "delimiter": ";"}, {"encoding": "utf-16", "delimiter": "\t"}, {"quoting": csv.QUOTE_ALL}],
)
def test_a_sheet_reads_back_as_excel_saves_it(saved_as):
    rows = filled(blank_sheet(), "Zoë", no=[1, 8])
    rows[2]["answer"] = ""
    typed = [row | {"rater": "", "answer": f"{row['answer'].title()} "} for row in rows]
    typed[2]["rater"] = "Zoë"
    Path("rows.json").write_text(json.dumps(rows))
    result = rated("sample", "--ratings", save("excel.csv", typed[::-1], **saved_as))
    assert result == rated("sample", "--ratings", "rows.json")
    assert result["label"]["items"] == 5


def test_formulas_stay_text_and_long_dialogues_fit_their_cells():
    Path("bench/u01").mkdir(parents=True)
    session = json.loads((shipped("outputs/sample") / "u01/session_0001.json").read_text())
    content = '=SUM(1;2)\n+1;@A1\t-2,"=3" </script>' + "=" * 40_000
    session["dialogue"][0]["content"] = content
    Path("bench/u01/session_0001.json").write_text(json.dumps(session))
    rows = blank_sheet("bench")
    assert max(len(cell) for cell in rows[0].values()) < 32_767
    assert "".join(rows[0].values()).count("=") == content.count("=")
    for delimiter in ",;\t":
        cells = [
            cell for row in csv.reader(io.StringIO(Path("blank.csv").read_text()), delimiter=delimiter) for cell in row
        ]
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert rated("bench", "--ratings", save("done.csv", filled(rows, "Ann")))["label"]["items"] == 1


def test_only_a_blank_sheet_is_overwritten():
    blank_sheet()
    rows = blank_sheet()
    rows[-1]["comment"] = "Come back to this."
    before = Path(save("blank.csv", rows)).read_bytes()
    assert "is kept" in refusal("sample", "--sheet", "blank.csv")
    assert Path("blank.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[0].update(answer="pass"), "row 2: the answer is 'pass'. Write store or skip"),
        (lambda rows: rows[1].update(item="i-0"), "row 3: this benchmark has no item 'i-0'"),
        (lambda rows: rows.append(rows[0] | {"answer": "skip"}), "another answer"),
        (lambda rows: (rows[0].update(rater="Bo"), rows[1].update(rater="")), "row 3 names no rater"),
        (lambda rows: [row.update(answer="") for row in rows], "has no answers"),
        (lambda rows: [row.pop("answer") for row in rows], "no column 'answer'"),
    ],
)
def test_a_faulty_sheet_is_refused_with_the_place(change, message):
    change(rows := filled(blank_sheet(), "Ann"))
    assert message in refusal("sample", "--ratings", save("faulty.csv", rows))


def test_a_sheet_fits_a_copy_of_its_benchmark_and_no_other():
    sheet = save("ann.csv", filled(blank_sheet(), "Ann"))
    shutil.copytree(shipped("outputs/sample"), "copy")
    assert rated("copy", "--ratings", sheet) == rated("sample", "--ratings", sheet)
    for path in Path("copy").glob("u*/*.json"):
        path.write_text(path.read_text().replace('"content": "', '"content": "So. '))
    assert "has no item" in refusal("copy", "--ratings", sheet)


def is_first(call):
    return not call.repeat and "Decide on chat" not in call.text


def test_a_panel_rates_what_a_person_did_and_resumes(provider):
    rows = blank_sheet()
    sheet = save("ann.csv", filled(rows, "Ann"))
    panel = ["--judge-model", "openai/a", "--judge-model", "openai/b", "--api-base", provider.url]
    command = ["sample", "--out", "out", "--size", 6, *panel]
    opening = rows[0]["text"].split("\n")[0]
    provider.script = lambda call: error(400, "content_filter") if opening in call.text and is_first(call) else None
    partial = rated(*command, status=3)
    assert partial["label"]["items"] == 5
    assert partial["label"]["pass_rate"]["value"] == 1
    assert any("No person" in caveat for caveat in rated(*command)["caveats"])
    assert len(provider.calls) == 2 * (len(rows) + 6) + 2
    assert not any("Person" in call.text for call in provider.calls if opening in call.text)

    joined = rated("sample", "--out", "out", "--ratings", sheet)
    assert len(provider.calls) == 2 * (len(rows) + 6) + 2
    assert [(own["rater_kind"], own["items"]) for own in joined["label"]["raters"]] == [
        ("human", 6),
        ("model", 6),
        ("model", 6),
    ]
    assert joined == rated("sample", "--ratings", sheet, "--ratings", "out/ratings.jsonl")


def test_a_runs_own_ratings_join_in(job, provider):
    job.configure(tables="[roles]\njudges = [{}, {temperature = 0.5}]")
    job()
    calls = len(provider.calls)
    assert rated("run")["profile"]["ac1"]["value"] == 1
    result = rated("run", "--ratings", save("ann.csv", filled(blank_sheet("run"), "Ann")))
    assert [own["rater_kind"] for own in result["profile"]["raters"]] == ["human", "model", "model"]
    assert "self-assessment" in result["caveats"][0]
    assert len(provider.calls) == calls
    assert len(rated("run", "--out", "out", *job.connection)["profile"]["raters"]) == 3


def test_a_request_that_leads_nowhere_says_what_to_give(job):
    assert "--sheet FILE.csv" in refusal("sample")
    assert "--out DIR" in refusal("sample", *job.connection)
    assert ".csv" in refusal("sample", "--sheet", "sheet.xlsx")
    assert "another command" in refusal("sample", "--sheet", "sheet.csv", "--out", "out")


def test_labels_are_asked_for_with_and_without_the_history(provider):
    user = permem_gen.load("sample")["u01"]
    shutil.copytree(shipped("outputs/sample/u01"), "bench/u01")

    def judge(call):
        asked = re.search(r"Decide on chat (\d+)", call.text)
        return json.dumps(
            {"reason": "So.", "verdict": user.sessions[int(asked[1]) - 1].memory_required if asked else True}
        )

    provider.script = judge
    flags = ["--task", "label", "--task", "history", "--size", 10, "--model", "openai/m", "--api-base", provider.url]
    (gap,) = json.loads(cli("quality", "bench", "--out", "out", "--json", *flags).stdout)["history_gaps"]
    openings = [sum(s.dialogue[0].content[:30] in call.text for s in user.sessions) for call in provider.calls]
    assert sorted(openings) == [1] * 10 + [40] * 10
    stored = [s.memory_required for s in user.sessions if any(s.dialogue[1].content in c.text for c in provider.calls)]
    assert (gap["one_chat"]["value"], gap["with_history"]["value"]) == (pytest.approx(sum(stored) / 10), 1)
    assert gap["gap"]["value"] == pytest.approx(1 - sum(stored) / 10)
    assert "From one chat" in cli("quality", "bench", "--out", "out", *flags).stdout
