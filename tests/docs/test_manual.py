"""The manual builds, has no dead link, and agrees with the code."""

import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from importlib.metadata import version
from pathlib import Path

import click
from benches import ROOT, write_bench
from following import DOCS, blocks, commands

import permem_gen
from permem_gen.cli.main import main

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]


class Addresses(HTMLParser):
    """What a page loads by itself."""

    def __init__(self, page):
        super().__init__()
        self.loaded = []
        self.feed(page.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.loaded += [value for name, value in attributes if name == "src" or (name == "href" and tag != "a")]


def test_the_site_builds_strictly_and_loads_nothing_from_another_host():
    shutil.copytree(DOCS, "docs")
    shutil.copy(ROOT / "mkdocs.yml", ".")
    built = subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], capture_output=True, text=True)
    assert built.returncode == 0, re.sub(r"\x1b\[[\d;]*m", "", built.stdout + built.stderr)
    pages = [page for page in Path("site").rglob("*.html") if page.name != "404.html"]
    assert len(pages) == len(list(DOCS.rglob("*.md")))
    for page in pages:
        assert [address for address in Addresses(page).loaded if not (page.parent / address).is_file()] == [], page


def test_every_page_is_in_the_navigation_and_on_the_first_page():
    names = {page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md")}
    assert set(re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text())) == names
    assert set(re.findall(r"\(([\w/-]+\.md)\)", (DOCS / "README.md").read_text())) == names - {"README.md"}


def test_every_link_works_both_in_the_repository_and_on_the_site():
    dead = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8")):
            target = (page.parent / link).resolve()
            if not target.exists() or (page.is_relative_to(DOCS) and not target.is_relative_to(DOCS.resolve())):
                dead.append(f"{page.name}: {link}")
    assert dead == [], "The site has only the files in docs/. Name any other by its path, with no link."


def test_the_reference_pages_are_what_the_code_gives():
    subprocess.run([sys.executable, ROOT / "scripts/write_reference.py", "."], check=True)
    written = sorted(Path().glob("*.md"))
    stale = [page.name for page in written if page.read_bytes() != (DOCS / "reference" / page.name).read_bytes()]
    assert written and not stale, "Run: uv run python scripts/write_reference.py"


def test_every_command_in_the_manual_has_only_flags_that_exist():
    scripts = [text for page in PAGES for _, language, text in blocks(page) if language == "sh"]
    given = [words[words.index("permem-gen") + 1 :] for s in scripts for words in commands(s) if "permem-gen" in words]
    assert len(given) > 40
    for name, *words in (own for own in given if own != ["--help"]):
        flags = {
            flag for option in main.commands[name].params if isinstance(option, click.Option) for flag in option.opts
        }
        assert {word for word in words if word.startswith("--")} <= flags, (name, words)


def test_the_readmes_excerpt_is_in_the_reference_benchmark():
    excerpt = re.findall(r'(?m)^\| "(.+?)" \| (Skip|Store) \| ?(?:"(.+)" )?\|$', (ROOT / "README.md").read_text())
    assert len(excerpt) == 2
    user = permem_gen.load("reference")["camille-desrosiers-b"]
    for said, label, fact in excerpt:
        (session,) = [own for own in user.sessions if own.dialogue[0].content.startswith(said)]
        assert session.memory_required == (label == "Store")
        assert [own.fact for own in session.gt_memory] == ([fact] if fact else [])


def test_the_example_of_the_papers_layout_is_a_valid_benchmark():
    (example,) = [text for _, language, text in blocks(DOCS / "reference/formats.md") if language == "json"]
    benchmark = permem_gen.load(write_bench(ann=[json.loads(example)]))
    assert permem_gen.validate(benchmark) == [] and benchmark.anomalies == {} and len(benchmark["ann"].facts) == 1


def test_the_citation_names_this_version():
    assert f"\nversion: {version('permem-gen')}\n" in (ROOT / "CITATION.cff").read_text()
