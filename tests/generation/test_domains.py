import pytest

from permem_gen.benchmark.schema import Domain
from permem_gen.core.errors import InputError
from permem_gen.generation.domains import read_domains


def domains_in(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_domains(str(tmp_path / name))


def test_the_default_is_the_papers_twenty():
    domains = read_domains(None)
    assert len(domains) == 20
    assert domains[0] == Domain(name="Academic Study & Learning")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("d.txt", "C# Coding\nFood, Drink"),
        ("d.txt", "\ufeff# ours\r\n\r\n- C# Coding  # for work\r\n 2.  Food,  Drink \r\n"),
        ("d.md", "# Domains\n* C# Coding\n* Food, Drink\n"),
        ("d.json", '["C# Coding", {"name": "Food, Drink"}]'),
        ("d.json", '{"domains": ["C# Coding", "Food, Drink"]}'),
        ("d.jsonl", '{"domain": "C# Coding"}\n{"domain": "Food, Drink", "description": null}'),
        ("d.csv", 'Domain\nC# Coding\n"Food, Drink"\n'),
    ],
)
def test_every_form_gives_the_same_domains(tmp_path, name, text):
    assert domains_in(tmp_path, name, text) == read_domains(["C# Coding", "Food, Drink"])


@pytest.mark.parametrize(("name", "separator"), [("d.csv", ";"), ("d.tsv", "\t"), ("d.txt", "\t")])
def test_descriptions_are_optional(tmp_path, name, separator):
    text = f"Name{separator}Description\nBees{separator}Hives, honey\nTax\n"
    assert domains_in(tmp_path, name, text) == [Domain(name="Bees", description="Hives, honey"), Domain(name="Tax")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.txt", "Tax\nBees\ntax\n", "d.txt, line 3: duplicate domain 'tax', also at d.txt, line 1"),
        ("d.txt", "# nothing yet\n", "has no domains"),
        pytest.param("d.txt", "\n".join(f"Domain {n}" for n in range(201)), "more than 200", id="too many"),
        ("d.csv", "topic\nTax\n", "no column is called 'name' or 'domain'"),
        ("d.csv", "name,description\n,Forms\n", "row 2: the domain has no name"),
        ("d.json", '["Tax", 7]', "item 2: a domain's name must be text"),
    ],
)
def test_bad_files_are_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        domains_in(tmp_path, name, text)
