"""A chat model with a LoRA adapter: loading, saving, scoring and sampling."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError

Messages = list[dict[str, str]]
Ids = list[int]

ADAPTER = "default"

_ADAPTER_CONFIG = "adapter_config.json"


class LanguageModel:
    def __init__(self, model: PeftModel, tokenizer: Any) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer

    @classmethod
    def untrained(cls, base: str, rank: int, seed: int) -> Self:
        model, tokenizer = _load(base)
        torch.manual_seed(seed)
        lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM")
        return cls(get_peft_model(model, lora), tokenizer)

    @classmethod
    def trained(cls, base: str, folder: Path) -> Self:
        if Path(base).is_absolute() and not Path(base).is_dir():
            raise InputError(f"The base model is no longer in {base}. Put its new place in training.json, as `base`.")
        try:
            config = LoraConfig.from_peft_type(**json.loads(read_text(folder / _ADAPTER_CONFIG)))
        except (ValueError, TypeError):
            raise InputError(f"{folder / _ADAPTER_CONFIG} is damaged. Copy the whole folder again.") from None
        model, tokenizer = _load(base)
        return cls(PeftModel.from_pretrained(model, str(folder.resolve()), config=config), tokenizer)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(str(folder), selected_adapters=[ADAPTER], save_embedding_layers=False)
        (folder / "README.md").unlink(missing_ok=True)  # peft's blank model card

    def adapter(self, name: str = ADAPTER) -> list[nn.Parameter]:
        return [parameter for path, parameter in self.model.named_parameters() if f".{name}." in path]

    def prompt_ids(self, messages: Messages) -> Ids:
        text = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        return self.ids(text)

    def reply_ids(self, text: str) -> Ids:
        return [*self.ids(text), self.tokenizer.eos_token_id]

    def ids(self, text: str) -> Ids:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def text(self, ids: Ids) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=True))

    def embed(self, ids: Ids) -> Tensor:
        embedded: Tensor = self.model.get_input_embeddings()(torch.tensor(ids, device=self.model.device))
        return embedded

    def log_probs(
        self, prompts: Sequence[Tensor], replies: Sequence[Ids], temperature: float = 1
    ) -> tuple[Tensor, Tensor]:
        """Of each reply's tokens after its embedded prompt, and the mask of those that are not padding."""
        opening, seen = _left_padded(prompts)
        targets = pad_sequence([torch.tensor(ids, device=opening.device) for ids in replies], True, -1)
        mask, targets = targets >= 0, targets.clamp(min=0)
        attended = torch.cat([seen, mask], dim=1)[:, :-1].long()
        logits = self.model(
            inputs_embeds=torch.cat([opening, self.model.get_input_embeddings()(targets)], dim=1)[:, :-1],
            attention_mask=attended,
            position_ids=(attended.cumsum(dim=1) - 1).clamp(min=0),
            logits_to_keep=targets.shape[1],
            use_cache=False,
        ).logits
        return (logits.float() / temperature).log_softmax(dim=-1).gather(-1, targets[..., None])[..., 0], mask

    @torch.no_grad()
    def sample(self, prompts: Sequence[Tensor], most_tokens: int, temperature: float = 0, **more: Any) -> list[Ids]:
        """A reply that ended has its end token."""
        opening, seen = _left_padded(prompts)
        end = self.tokenizer.eos_token_id
        sampling = {"temperature": temperature, "top_k": 0, "top_p": 1.0} if temperature else {}
        replies = self.model.generate(
            inputs_embeds=opening,
            attention_mask=seen.long(),
            max_new_tokens=most_tokens,
            do_sample=bool(temperature),
            repetition_penalty=1.0,
            eos_token_id=end,
            pad_token_id=end,
            use_cache=True,
            **sampling,
            **more,
        ).tolist()
        return [ids[: ids.index(end) + 1] if end in ids else ids for ids in replies]


def _left_padded(prompts: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    present = [torch.ones(len(prompt), dtype=torch.bool, device=prompt.device) for prompt in prompts]
    return pad_sequence(list(prompts), True, padding_side="left"), pad_sequence(present, True, padding_side="left")


def _load(base: str) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    dtype = torch.bfloat16 if device.type == "cuda" and torch.cuda.is_bf16_supported() else torch.float32
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(base, trust_remote_code=False)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            base, dtype=dtype, use_safetensors=True, trust_remote_code=False
        )
    except Exception as error:  # the Hub client, the tokenizer and safetensors each raise their own kinds
        raise InputError(
            f"Cannot load the base model {base}: {str(error).strip().partition(chr(10))[0]} Check the connection, "
            "and that it is a Hub repository or a folder with a chat model in safetensors."
        ) from None
    if not tokenizer.chat_template:
        raise InputError(f"{base} has no chat template. Give --base an instruction-tuned model.")
    return model.to(device), tokenizer
