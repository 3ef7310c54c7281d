"""Text files and tables, as people and spreadsheets save them."""

import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError
from permem_gen.core.tables import parse_rows, read_rows

ROWS = [{"zip": "02134", "note": "Zoë’s café, 5 €"}, {"zip": "00501", "note": "two\nlines"}]
CLEAN = 'zip,note\n02134,"Zoë’s café, 5 €"\n00501,"two\nlines"\n'


def values(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [row.values for row in read_rows(tmp_path / name, **options)]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, newline):
    assert values(tmp_path, "A.CSV", CLEAN.replace("\n", newline).encode(encoding)) == ROWS


@pytest.mark.parametrize("text", ["«Élève» à l’œuvre… — São João", "Größe: 5 m², 20 °C", "¿Él? ¡Sí!", "d´un “café”"])
def test_western_european_text_from_excel_is_read(tmp_path, text):
    assert values(tmp_path, "a.tsv", f"note\n{text}".encode("cp1252")) == [{"note": text}]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("서울에 사는 제빵사", "cp949"),
        ("東京のパン屋です", "shift_jis"),
        ("北京的面包师", "gbk"),
        ("Пекарь", "cp1251"),
        ("Wrocław", "cp1250"),
    ],
)
def test_other_legacy_encodings_are_read(tmp_path, text, encoding):
    assert values(tmp_path, "a.csv", f"note\n{text}\n".encode(encoding)) == [{"note": text}]


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "big.txt").write_text("x" * 11)
    for name, message in [("missing.txt", "does not exist"), ("", "is a folder"), ("big.txt", "larger than")]:
        with pytest.raises(InputError, match=message):
            read_text(tmp_path / name, max_bytes=10)


@pytest.mark.parametrize(
    "text",
    [
        'zip;note\n02134;Zoë’s café, 5 €\n00501;"two\nlines"',
        'sep=|\nzip|note\n02134|Zoë’s café, 5 €\n00501|"two\nlines"',
        'zip\tnote\n02134\tZoë’s café, 5 €\n00501\t"two\nlines"',
        "Postal codes,\nExported 1 May,\n,\n" + CLEAN,
        "Exported:,2024-05-01\n\n" + CLEAN,
        f"```csv\n{CLEAN}```",
        "# made by hand, in May\n" + CLEAN,
        ',,,\n, zip , note ,\n, 02134 , "Zoë’s café, 5 €" ,\n\n,00501,"two\nlines",\n,,,\n',
        ',zip,note\n0,02134,"Zoë’s café, 5 €"\n1,00501,"two\nlines"\n',
        'zip,note\n02134,"Zoë’s café, 5 €"\n\ufeffzip,note\n00501,"two\nlines"\n',
    ],
)
def test_spreadsheet_habits(tmp_path, text):
    assert values(tmp_path, "a.csv", text) == ROWS


def test_one_column_keeps_its_commas(tmp_path):
    rows = values(tmp_path, "a.csv", "Our people\nBio\nAna, a baker\nBo, a pilot\n", known_columns=["bio"])
    assert rows == [{"Bio": "Ana, a baker"}, {"Bio": "Bo, a pilot"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS, indent=2),
        json.dumps({"version": 1, "rows": ROWS}),
        json.dumps({"id": "c1", "rows": ROWS}),
        f"```json\n{json.dumps(ROWS)}\n```\n",
        "\n\n".join(map(json.dumps, ROWS)),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
    ],
)
def test_shapes_of_json(tmp_path, text):
    assert values(tmp_path, "a.json", text) == ROWS


def test_one_object_is_one_row_even_if_it_holds_a_list(tmp_path):
    row = {"id": "ana", "pets": [{"name": "Rex"}]}
    assert values(tmp_path, "a.json", json.dumps(row)) == [row]


def test_objects_keyed_by_id_are_rows(tmp_path):
    assert values(tmp_path, "a.json", '{"a": {"n": 1}, "b": {"n": 2}}') == [{"id": "a", "n": 1}, {"id": "b", "n": 2}]


def test_half_characters_and_nuls_do_not_get_through(tmp_path):
    assert values(tmp_path, "a.jsonl", r'{"a\u0000": ["\ud83d!"]}') == [{"a": ["\ufffd!"]}]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,bio\n1,Ana, a baker\n2,Bo, a pilot\n", r"row 2: cell 3 \('a baker'\) has no column name"),
        ("a.csv", "job,town\nBaker,Leeds\n\nPilot,Oslo,terse\nCook,Rome,warm\n", "row 4: cell 3"),
        ("a.csv", "id,Bio,bio\n1,2,3\n", "row 1: two columns are called 'bio'"),
        ("a.csv", 'id,bio\n1,"Ana\n2,Bo\n', "row 2: a quote is not closed"),
        ("a.csv", 'id,bio\n1,"Ana\n2,"Bo"\n', "row 2: a quote is not closed"),
        ("a.csv", "id,bio\n1,A\0na baker\n", "line 2: a NUL byte"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"a": 1, "a": 2}', "'a' has two values"),
        ("a.json", '[{"a": 1}, 2]', "item 2: expected an object"),
        pytest.param("a.json", '{"a":' * 40 + "1" + "}" * 40, "nested more than 32", id="deep"),
        pytest.param("a.json", "[" * 100_000, "nested more than 32", id="very deep"),
        ("a.parquet", "version https://git-lfs", "cannot be read as Parquet"),
        ("a.xlsx", "PK", "Save the sheet as CSV"),
        ("a.pdf", "%PDF", "Use one of"),
    ],
)
def test_ambiguous_and_broken_files_name_the_place_and_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        values(tmp_path, name, content)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.text('ab1 ,;|\t"\né', max_size=8), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_a_csv_writer_writes_is_read_back(notes, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([("id", "note"), *enumerate(notes)])
    assert [row.values["note"] for row in parse_rows(file.getvalue(), "a.csv")] == [note.strip() for note in notes]
