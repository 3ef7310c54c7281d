"""What the engine must know about a model and OpenVINO does not tell, read from its GGUF file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from permem_gen.core.errors import InputError

_ARCHITECTURES = ("llama", "qwen2", "qwen3")
_FILE_NAME = "facts.json"


@dataclass(frozen=True)
class Facts:
    context_tokens: int
    control_tokens: list[str]
    starts_with_bos: bool

    @classmethod
    def of_gguf(cls, path: Path) -> Self:
        """Also turns away the files that OpenVINO would crash on or misread."""
        import gguf

        try:
            fields = gguf.GGUFReader(path).fields
            architecture = fields["general.architecture"].contents()
            if architecture not in _ARCHITECTURES:
                raise InputError(
                    f"{path} holds a '{architecture}' model, and the embedded engine runs only "
                    f"{', '.join(_ARCHITECTURES)}. Serve it with llama.cpp or Ollama, and pass --api-base."
                )
            if "tokenizer.chat_template" not in fields:
                raise InputError(f"{path} has no chat template. Use the model's instruct or chat version.")
            control = (gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED)
            tokens = fields["tokenizer.ggml.tokens"].contents()
            kinds = fields["tokenizer.ggml.token_type"].contents()
            add_bos = fields.get("tokenizer.ggml.add_bos_token")
            return cls(
                context_tokens=fields[f"{architecture}.context_length"].contents(),
                control_tokens=[token for token, kind in zip(tokens, kinds, strict=True) if kind in control],
                starts_with_bos=bool(add_bos and add_bos.contents()),
            )
        except (ValueError, LookupError, OverflowError) as error:
            raise InputError(f"The GGUF file {path} is cut short or damaged. Download it again.") from error

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _FILE_NAME).read_text(encoding="utf-8")))

    def save(self, folder: Path) -> None:
        (folder / _FILE_NAME).write_text(json.dumps(asdict(self)), encoding="utf-8")
