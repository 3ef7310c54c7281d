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
_FILE = re.compile(r"Save [^`]*?as `([^`]+)`")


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
            Path(files[-1]).write_text(text, encoding="utf-8")
        else:
            assert language == "text", f"{page} does not say what to do with:\n{text}"
            if comparable:
                assert all(_is_excerpt(line, printed[-1]) for line in text.splitlines()), printed[-1]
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


def _is_excerpt(shown, printed):
    """A page may leave out some of a line's columns."""
    rows = [iter(line.split()) for line in printed.splitlines()]
    return any(all(word in row for word in shown.split()) for row in rows)
