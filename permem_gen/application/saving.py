"""An object's state as versioned JSON text."""

import json
from typing import TypeVar

from pydantic import ValidationError

from permem_gen.core.errors import InputError
from permem_gen.core.files import first_error
from permem_gen.core.records import Record


class Saved(Record):
    weights: str
    """The trained folder, or nothing for the weights that ship."""
    embedder: str


S = TypeVar("S", bound=Saved)


def saved_text(kind: str, saved: Saved) -> str:
    row = {"format_version": saved.FORMAT, "kind": kind, **saved.model_dump(mode="json")}
    return json.dumps(row, separators=(",", ":"))


def restored(kind: str, model: type[S], text: str | bytes) -> S:
    remedy = f"Give the whole text that {kind}.to_json() returned."
    try:
        row = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        if not isinstance(row, dict) or row.pop("kind", None) != kind:
            raise InputError(f"This is not the state of a {kind}. {remedy}")
        if not isinstance(version := row.pop("format_version", None), int):
            raise ValueError("it has no format_version")
        if version > model.FORMAT:
            raise InputError(f"This state has format {version}, from a newer permem-gen. Upgrade to read it.")
        return model.model_validate(row)
    except (ValueError, TypeError, RecursionError) as error:
        cause = first_error(error) if isinstance(error, ValidationError) else error
        raise InputError(f"This state is damaged ({cause}). {remedy}") from None
