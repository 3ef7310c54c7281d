"""Prompt files: Jinja templates in which each block is one chat message."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from permem_gen.core.decoding import read_text, typed_path
from permem_gen.core.errors import InputError, suggestion
from permem_gen.core.files import write_text
from permem_gen.core.resources import shipped

_SUFFIX = ".jinja"
_SMALL = ".small"
_GIST_CHARS = 90
CACHE_BREAK = "\0"
"""What `{{ cache_break }}` writes: the next request of a chain will begin with all that stands before it."""
_RETIRED = ("timeline/anchor", "timeline/schedule")
_ROLES = ("system", "user", "assistant")


class Prompts:
    """The prompts of some stages. Values are filled in once, and never read as a template or as a role.

    A block is named for its role: `system`, then any examples (`user_1`, `assistant_1`...), and last `user`.
    With `small`, NAME.small.jinja stands in for NAME.jinja, and with `preferring`, so does the NAME in that folder.
    Those `kept` in a job's folder stand in for the built-in ones.
    """

    def __init__(
        self,
        stages: Iterable[str],
        overrides: str | None,
        shared: Mapping[str, Any],
        *,
        small: bool = False,
        kept: Path | None = None,
        preferring: str = "",
    ) -> None:
        built_in = _files(shipped("prompts"))
        as_begun = {name: path for name, path in _files(kept).items() if name in built_in} if kept else {}
        own = _chosen(_own_files(overrides, built_in), small, preferring)
        self.retired = [name for name in _RETIRED if own.pop(name, None)]
        """Those among the overrides that only an earlier release used."""
        chosen = _chosen(built_in, small, preferring) | as_begun | own
        wanted = set(stages)
        self._files = {name: path for name, path in chosen.items() if name.split("/")[0] in wanted}
        self._texts = {name: read_text(path) for name, path in self._files.items()}
        self._shared = dict(shared)
        self.hashes = {name: hashlib.sha256(t.strip().encode()).hexdigest()[:16] for name, t in self._texts.items()}
        self._templates = self._compiled()

    def __getstate__(self) -> dict[str, Any]:
        """Compiled templates cannot be sent to another machine, so it compiles its own."""
        return {name: value for name, value in vars(self).items() if name != "_templates"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._templates = self._compiled()

    def _compiled(self) -> dict[str, jinja2.Template]:
        environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        environment.filters["gist"] = _gist
        environment.globals["cache_break"] = CACHE_BREAK
        templates = {}
        for name, text in self._texts.items():
            with self._blaming(name):
                templates[name] = environment.from_string(text, globals=self._shared)
                blocks = list(templates[name].blocks)
                if blocks[-1:] != ["user"] or any(_role(block) not in _ROLES for block in blocks):
                    raise ValueError("its blocks must be named for chat roles, and end with {% block user %}")
        return templates

    def save(self, folder: Path) -> None:
        """As a folder of overrides that gives these same prompts."""
        for name, text in self._texts.items():
            if not (path := folder / (name + _SUFFIX)).exists() or read_text(path) != text:
                write_text(path, text)

    def render(
        self, name: str, values: Mapping[str, Any], history: Sequence[dict[str, str]] = ()
    ) -> list[dict[str, str]]:
        """The messages of a prompt, with `history` just before the last."""
        template = self._templates[name]
        context = template.new_context(dict(values))
        with self._blaming(name):
            *opening, last = (
                {"role": _role(block), "content": re.sub("\n\n\n+", "\n\n", "".join(render(context))).strip()}
                for block, render in template.blocks.items()
            )
        return [*opening, *history, last]

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        try:
            yield
        except (jinja2.TemplateError, ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
            line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
            original = shipped("prompts") / (name + _SUFFIX)
            raise InputError(f"{self._files[name]}{line}: {error}. Compare it with {original}.") from None


def _gist(persona: str) -> str:
    """Who a persona is, in a few words. Given more, a small model writes about the persona and not the task."""
    sentence = re.split(r"(?<=\w{3})\. |\n", re.sub(r"\A[\w ]{1,20}: ", "", persona))[0]
    if len(sentence) > _GIST_CHARS:
        clause = sentence[:_GIST_CHARS].rpartition(",")[0]
        sentence = clause if len(clause) > _GIST_CHARS / 3 else sentence[:_GIST_CHARS].rsplit(" ", 1)[0]
    return sentence.rstrip(".") + "."


def _role(block: str) -> str:
    return block.partition("_")[0]


def _files(folder: Path) -> dict[str, Path]:
    named = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob(f"*{_SUFFIX}"))}
    return {name.removesuffix(_SUFFIX): path for name, path in named.items() if not re.search(r"(^|/)\.", name)}


def _chosen(files: dict[str, Path], small: bool, preferring: str) -> dict[str, Path]:
    full = {name: path for name, path in files.items() if not name.endswith(_SMALL)}
    shortened = {name.removesuffix(_SMALL): path for name, path in files.items() if small and name not in full}
    preferred = {name.partition("/")[2]: path for name, path in full.items() if name.startswith(f"{preferring}/")}
    return full | shortened | preferred


def _own_files(overrides: str | None, built_in: dict[str, Path]) -> dict[str, Path]:
    if overrides is None:
        return {}
    if not (own := _files(typed_path(overrides))):
        raise InputError(f"{overrides} holds no prompts. Copy those you want to change from {shipped('prompts')}.")
    for name, path in own.items():
        if name.removesuffix(_SMALL) not in (*built_in, *_RETIRED):
            raise InputError(f"{path} replaces no built-in prompt. {suggestion(name, built_in)}")
    return own
