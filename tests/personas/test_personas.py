"""Personas from the built-in set, files and folders."""

import csv
import json
import re
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from permem_gen.core.errors import InputError
from permem_gen.core.ids import safe_id
from permem_gen.core.tables import Row
from permem_gen.personas.sources import open_personas

PEOPLE = [
    {"id": "ana", "hobbies": ["chess", "O'Neill plays"], "zip": "02134", "age": 34, "persona": 'A co‑op "baker", Zoë'},
    {"id": "bo", "hobbies": [], "zip": None, "age": 71, "persona": "A retired pilot.\nKeeps bees; writes tersely."},
    {"id": "cy", "hobbies": ["judo"], "zip": "00501", "age": 17, "persona": "A pupil"},
]


def save(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=700)
    elif path.suffix == ".json":
        path.write_text(json.dumps({"count": len(rows), "people": rows}, indent=2))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0], delimiter="\t" if path.suffix == ".tsv" else ",")
            writer.writeheader()
            writer.writerows(rows)
    return path


def personas(path, seed=1):
    return list(open_personas(str(path), seed=seed))


def test_the_built_in_personas_are_adults_described_in_prose():
    pool = open_personas(None, seed=1)
    assert (pool.label, pool.size, pool.minors) == ("built-in", 44, 0)
    assert list(pool) == list(pool) != list(open_personas(None, seed=2))
    assert all(60 <= len(persona.text.split()) <= 90 and "\n" not in persona.text for persona in pool)


def test_text_is_kept_as_it_is_with_the_summary_first(tmp_path):
    rows = [{"a_story": "long " * 30, **PEOPLE[0], "source": "model-written", "notes": " "}]
    (ana,) = personas(save(tmp_path / "people.csv", rows))
    assert ana.text.split("\n") == [
        'persona: A co‑op "baker", Zoë',
        "age: 34",
        "hobbies: chess; O'Neill plays",
        "zip: 02134",
        "a_story: " + ("long " * 30).strip(),
    ]


@pytest.mark.parametrize("suffix", [".json", ".csv", ".tsv", ".parquet"])
@pytest.mark.parametrize("left_out", ["", "id"])
def test_format_and_order_of_rows_and_columns_change_nothing(tmp_path, suffix, left_out):
    rows = [{column: value for column, value in row.items() if column != left_out} for row in PEOPLE]
    reordered = [dict(reversed(row.items())) for row in reversed(rows)]
    pool = open_personas(str(save(tmp_path / f"people{suffix}", reordered)), seed=1)
    assert list(pool) == personas(save(tmp_path / "people.jsonl", rows))
    assert (pool.label, pool.size, pool.minors) == (f"people{suffix}", 2, 1)


@pytest.mark.parametrize(
    "cell", ["['a b', \"c's\"]", '["a b", "c\'s"]', "['a b' \"c's\"]", "['a b'\n \"c's\"]", "['a b', '', \"c's\"]"]
)
def test_lists_read_alike_however_they_were_printed(tmp_path, cell):
    assert personas(save(tmp_path / "people.csv", [{"likes": cell}]))[0].text == "a b; c's"


@pytest.mark.parametrize("cell", ["[to do]", "[...]", "['ab']x", "{1, 2}", "[" * 5_000 + "]" * 5_000])
def test_text_in_brackets_stays_text(tmp_path, cell):
    assert personas(save(tmp_path / "people.csv", [{"input persona": cell}]))[0].text == cell


def test_removing_a_row_leaves_the_order_of_the_others(tmp_path):
    rows = [{"input persona": f"Person {number}"} for number in range(30)]
    everyone = personas(save(tmp_path / "all.jsonl", rows))
    assert personas(save(tmp_path / "some.jsonl", rows[1:])) == [one for one in everyone if one.text != "Person 0"]


@pytest.mark.parametrize("column", ["UUID", "Id", "Persona ID", "personaId"])
def test_ids_become_safe_and_stay_distinct(tmp_path, column):
    raw = ["../x", "CON", "con", "nul.txt", "a" * 300, "a" * 301, "김민수", "Ann", "ann", "50f90a6f17de473f", 7.0]
    found = {one.id for one in personas(save(tmp_path / "people.jsonl", [{column: i, "bio": "Hi"} for i in raw]))}
    assert len(found) == len(raw)
    assert {"ann", "50f90a6f17de473f", "7"} < found
    assert "con" not in found


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text())
def test_any_id_becomes_a_file_name_and_then_stays(raw):
    assert re.fullmatch("[a-z0-9][a-z0-9_-]{0,63}", safe_id(raw))
    assert safe_id(safe_id(raw)) == safe_id(raw)


def test_minors_are_left_out_however_their_age_is_written(tmp_path):
    ages = [17, 17.0, "17", "17.0", "17 years", "under 18", "13-17", 0, 18, "18.0", "65+", "3.4E+01", None, "unknown"]
    path = save(tmp_path / "people.jsonl", [{"id": n, "Age": age, "bio": "Hi"} for n, age in enumerate(ages)])
    pool = open_personas(str(path), seed=1)
    assert (pool.size, pool.minors) == (6, 8)
    assert open_personas(str(path), seed=1, min_age=0).size == len(ages)


def test_an_age_inside_a_profile_counts_but_a_childs_does_not(tmp_path):
    rows = [{"id": "al", "profile": {"name": "Al", "age": 15}}, {"id": "bo", "bio": "A baker", "child": {"age": 5}}]
    assert [persona.id for persona in personas(save(tmp_path / "people.jsonl", rows))] == ["bo"]


@pytest.mark.parametrize("source", ["", "missing.csv", "~draft.csv", "a\0b"])
def test_a_path_that_leads_nowhere_is_refused(source):
    with pytest.raises(InputError, match="path"):
        open_personas(source, seed=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,persona\na,One\nb,Two\na,Three\n", "people.csv, row 4: duplicate id 'a', also at people.csv, row 2"),
        ("persona\nOne\nOne\n", "row 3: duplicate of the persona at people.csv, row 2"),
        ("id,persona,age\na,,30\n", "row 2: nothing describes"),
        ("persona,age\nOne,seventeen\n", "row 2: 'seventeen' is not an age"),
        ("persona,age\nOne,2012\n", "row 2: '2012' is not an age"),
        ("persona,age\nOne,#DIV/0!\n", "row 2: '#DIV/0!' is not an age"),
        ("persona,age\nOne,9\n", "all 1 are under 18"),
        ("persona,age\n", "no personas"),
        ("A baker in Leeds\nA pilot in Oslo\n", "first row looks like a persona"),
        ("ana,A baker who lives in Leeds.\nbo,A pilot\n", "first row looks like a persona"),
        pytest.param("persona\n" + "x" * 100_001, "row 2: the persona is over", id="too long"),
    ],
)
def test_bad_files_are_refused_on_opening(tmp_path, text, message):
    (tmp_path / "people.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        open_personas(str(tmp_path / "people.csv"), seed=1)


def test_a_folder_is_read_without_its_clutter(tmp_path):
    for folder in ("data", ".cache"):
        (tmp_path / folder).mkdir()
    for clutter in ("README.md", "README.json", ".~lock.a.csv#", "~$a.csv", "._a.csv", ".cache/x.json", "a.xlsx"):
        (tmp_path / clutter).write_text("{")
    with pytest.raises(InputError, match=r"a\.xlsx is a workbook"):
        personas(tmp_path)
    save(tmp_path / "a.csv", PEOPLE[:1]).rename(tmp_path / "a.CSV")
    save(tmp_path / "data" / "b.parquet", PEOPLE[1:])
    assert {persona.id for persona in personas(tmp_path)} == {"ana", "bo"}
    assert open_personas(str(tmp_path), seed=1).label == tmp_path.name


def test_a_large_parquet_file_reads_like_a_small_one(tmp_path):
    rows = [
        {"uuid": f"u{n}" if n % 7 else None, "persona": f"Person {n}" if n % 5 else "", "job": f"#{n}", "age": n % 90}
        for n in range(2_500)
    ]
    large, held = (open_personas(str(save(tmp_path / name, rows)), seed=1) for name in ("people.parquet", "a.jsonl"))
    assert (list(large), large.size, large.minors) == (list(held), held.size, held.minors)
    with pytest.raises(InputError, match=r"row 2501: duplicate id 'u22', also at people\.parquet, row 23"):
        personas(save(tmp_path / "people.parquet", [*rows, rows[22]]))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Małgorzata Wójcik uczy fizyki w Łodzi i śpiewa w chórze", "cp1250"),
        ("Ayşe Yılmaz, Muğla'da yaşayan ve bahçeyle uğraşan bir öğretmendir", "cp1254"),
    ],
)
def test_a_file_that_is_not_utf_8_is_read_and_its_encoding_is_named(capsys, text, encoding):
    Path(f"{encoding}.csv").write_bytes(f'persona\n"{text}"\n'.encode(encoding))
    assert [persona.text for persona in open_personas(f"{encoding}.csv", seed=0)] == [text]
    assert f"{encoding}.csv is not UTF-8, and is read as Windows-{encoding[2:]}" in capsys.readouterr().err


def test_the_user_can_name_another_encoding(job, provider):
    Path("people.csv").write_bytes("persona\nZoë runs a café in Zürich\n".encode("mac_roman"))
    job("--personas", "people.csv", "--encoding", "mac_roman", "--until", "profile")
    assert "Zoë runs a café in Zürich" in provider.calls[0].text


@pytest.mark.parametrize("units", [",,years", "(text),(text),(years)", "-,-,[yrs]", "string,string,integer"])
def test_a_row_of_units_is_named(units):
    Path("people.csv").write_text(f"persona,city,experience\n{units}\nA baker,Leeds,3\n")
    with pytest.raises(InputError, match="row 2 holds units"):
        open_personas("people.csv", seed=0)


@pytest.mark.parametrize("write", ["write_csv", "write_ndjson", "write_parquet"])
def test_a_long_file_is_sampled_and_only_the_rows_drawn_are_read(monkeypatch, write):
    name, count = f"people.{write.removeprefix('write_')}", 60_000
    getattr(pl.DataFrame({"persona": [f"Baker {n}" for n in range(count)], "age": [12, 40] * (count // 2)}), write)(
        name
    )
    read = []
    monkeypatch.setattr("permem_gen.core.tables.polars_rows.checked_row", lambda *row: read.append(row) or Row(*row))
    drawn, again, other = (list(islice(open_personas(name, seed=seed), 100)) for seed in (0, 0, 1))
    assert drawn == again != other
    assert len({persona.id for persona in drawn if "40" in persona.text}) == 100
    assert 0 < len(read) < 1000
