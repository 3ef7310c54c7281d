"""Puts the page together. Data travels compressed and in base64, so no text in it can be read as markup."""

import base64
import gzip
import hashlib
import html
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template

from pydantic_core import to_json

_HERE = Path(__file__).with_name("page")
_LIBRARIES = ["d3", "plot"]
_MODULE_SYNTAX = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)


def packed(value: object) -> str:
    return base64.b64encode(gzip.compress(to_json(value), compresslevel=6, mtime=0)).decode()


def document(title: str, summary: str, payloads: Mapping[str, str]) -> str:
    """Data is `packed`. The summary comes before the scripts, so that it shows while the `payloads` are read."""
    scripts = [*map(_library, _LIBRARIES), _application()]
    return Template(_read("page.html")).substitute(
        title=html.escape(title),
        script_hashes=" ".join(map(_hash, scripts)),
        styles="".join(_read(path) for path in sorted(_HERE.glob("styles/*.css"))),
        summary=_hidden("summary", summary),
        payloads="\n".join(_hidden(name, data) for name, data in payloads.items()),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )


def _hidden(name: str, data: str) -> str:
    return f'<script type="text/plain" id="{name}">{data}</script>'


def _library(name: str) -> str:
    return f"/*\n{_read(f'vendor/{name}.LICENSE')}*/\n{_read(f'vendor/{name}.min.js')}"


def _application() -> str:
    """The modules as one script, since a page with no server cannot import. Their top-level names share a scope."""
    paths = sorted(_HERE.glob("scripts/**/*.js"), key=lambda path: (path.name == "main.js", path.as_posix()))
    modules = "\n".join(_MODULE_SYNTAX.sub("", _read(path)) for path in paths)
    return f'(() => {{\n"use strict";\n{modules}}})();'


def _hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _read(path: str | Path) -> str:
    return (_HERE / path).read_text(encoding="utf-8")
