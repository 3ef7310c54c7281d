"""How a class is named in a job's settings: what to use, with which parameters, under which name."""

import ast
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, JsonValue

from permem_gen.core.settings import Name, Settings

_DISPLAY_NAME = re.compile(r"([\w .+-]+)=(.+)", re.DOTALL)
_PARAMETERS = re.compile(r"(.+?)(\(\s*\w+\s*=.*\))", re.DOTALL)


class Choice(Settings):
    use: Name | type
    name: Name | None = None
    parameters: dict[str, JsonValue] = {}

    @property
    def shown(self) -> str:
        """What its rows are called."""
        target = self.use if isinstance(self.use, str) else self.use.__name__
        given = ", ".join(f"{name}={value!r}" for name, value in self.parameters.items())
        return self.name or (f"{target}({given})" if given else target)


def _as_table(given: Any) -> Any:
    """From a class, or from text such as `short=mine.py:Window(size=3)`."""
    if not isinstance(given, str):
        return {"use": given} if isinstance(given, type) else given
    name = use = given.strip()
    if (named := _DISPLAY_NAME.fullmatch(use)) and not Path(use.rpartition(":")[0] or use).exists():
        name, use = named.groups()
    if call := _PARAMETERS.fullmatch(use):
        return {"use": call[1], "name": name, "parameters": _parameters(call[2])}
    return {"use": use, "name": name}


def _parameters(text: str) -> dict[str | None, Any]:
    try:
        call = ast.parse(f"f{text}", mode="eval").body
        if isinstance(call, ast.Call) and not call.args:
            return {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        pass
    raise ValueError("write its parameters as in Python, with text in straight quotes: Class(size=3, mode='short')")


Chosen = Annotated[Choice, BeforeValidator(_as_table)]
