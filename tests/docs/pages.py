"""Follows a page of the manual as a reader would: saves its files, runs its commands, and compares what they print."""

import contextlib
import io
import re
import runpy
import shlex
from pathlib import Path

from benches import ROOT
from conftest import cli

DOCS = ROOT / "docs"
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_FILE = re.compile(r"(Save|Add) [^`]*?(?:as|to) `([^`]+)`")


def blocks(page):
    """Each block of code, with its language and the prose before it."""
    parts = _BLOCK.split(page.read_text(encoding="utf-8"))
    return [(" ".join(parts[at].split()), parts[at + 1], parts[at + 2]) for at in range(0, len(parts) - 1, 3)]


def commands(script):
    lines = script.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def follow(page, adapt=lambda words: words):
    """`adapt` gives a command's words as they are to be run, or None to pass over it. Returns all that was printed."""
    printed, comparable = [], False
    for prose, language, text in blocks(DOCS / page):
        if language == "sh":
            for words in commands(text):
                if adapted := adapt(list(words)):
                    printed.append(run(adapted))
                comparable = adapted == words
        elif files := _FILE.findall(prose):
            verb, name = files[-1]
            with Path(name).open("a" if verb == "Add" else "w", encoding="utf-8") as file:
                file.write(text)
        else:
            assert language == "text", f"{page} does not say what to do with:\n{text}"
            if comparable:
                missing = [line for line in _rows(text) if line not in _rows(printed[-1])]
                assert not missing, printed[-1]
    return printed


def run(words):
    if words[0] == "python":
        with contextlib.redirect_stdout(io.StringIO()) as output:
            runpy.run_path(words[1])
        return output.getvalue()
    assert words[0] == "permem-gen", words
    result = cli(*words[1:])
    assert result.exit_code == 0, result.output
    return result.stdout


def _rows(text):
    return [line.split() for line in text.splitlines()]
