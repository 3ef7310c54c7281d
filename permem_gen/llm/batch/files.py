"""Waves as JSONL files, for `vllm run-batch` on a machine with no network."""

from pathlib import Path
from typing import Any

from permem_gen.core.errors import InputError, Unfinished
from permem_gen.llm.model import Model
from permem_gen.llm.replies import json_lines


class FileTransport:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def upload(self, batch: int, model: Model, lines: bytes) -> str:
        name = f"wave-{batch:04}.in.jsonl"
        if (self._folder / _output_of(name)).exists():
            raise InputError(f"{self._folder} holds another job's waves. Give --batch-files a folder of its own.")
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / name).write_bytes(lines)
        return name

    async def results(self, batch: int, model: Model, file: str) -> list[dict[str, Any]]:
        source, output = self._folder / file, self._folder / _output_of(file)
        if not output.exists():
            raise Unfinished(
                f"A wave is waiting in {self._folder}. Run each input there that has no output yet, then this command "
                f"again: vllm run-batch -i {source} -o {output} --model {model.name.partition('/')[2]}"
            )
        lines = json_lines(output.read_bytes())
        asked = {line["custom_id"] for line in json_lines(source.read_bytes())} if source.exists() else None
        if asked and asked.isdisjoint(line.get("custom_id") for line in lines):
            raise InputError(f"{output} answers none of the lines of {source}. Delete it, and run that input again.")
        return lines


def _output_of(name: str) -> str:
    return name.replace(".in.", ".out.")
