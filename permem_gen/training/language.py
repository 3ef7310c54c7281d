"""A chat model with a LoRA adapter: loading, saving, scoring and sampling."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from peft import LoraConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from permem_gen.core.decoding import read_text
from permem_gen.core.errors import InputError
from permem_gen.core.seeds import seed_of

Messages = list[dict[str, str]]
Ids = list[int]
Past = list[tuple[Tensor, Tensor]]
"""Each layer's keys and values, for what has been read."""

ADAPTER = "default"

_ADAPTER_CONFIG = "adapter_config.json"


class LanguageModel:
    def __init__(self, model: PeftModel, tokenizer: Any) -> None:
        self.model, self.tokenizer = model.eval(), tokenizer

    @classmethod
    def untrained(cls, base: str, rank: int, seed: int, top_layers: int | None = None) -> Self:
        """The adapter is on every layer, or else on just those at the top."""
        model, tokenizer = _load(base)
        torch.manual_seed(seed)
        adapted = _linear_in_top(model, top_layers) if top_layers else "all-linear"
        lora = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=adapted, task_type="CAUSAL_LM")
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

    @contextmanager
    def second_adapter(self, name: str, seed: int, *, as_a_copy: bool = False) -> Iterator[list[nn.Parameter]]:
        torch.manual_seed(seed_of(seed, name))
        self.model.add_adapter(name, deepcopy(self.model.peft_config[ADAPTER]))
        if as_a_copy:
            for copy, original in zip(self.adapter(name), self.adapter(), strict=True):
                copy.data.copy_(original)
        yield self.adapter(name)
        self.model.set_adapter(ADAPTER)
        self.model.delete_adapter(name)

    @contextmanager
    def using(self, frozen_adapter: str) -> Iterator[None]:
        self.model.set_adapter(frozen_adapter, inference_mode=True)
        yield
        self.model.set_adapter(ADAPTER)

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

    def read(self, embedded: Tensor, after: Past | None = None) -> Past:
        """An opening that several prompts share need be read only once."""
        cache = _cache(after, 1)
        self.model.get_base_model().get_decoder()(inputs_embeds=embedded[None], cache=cache, use_cache=True)
        return [(layer.keys, layer.values) for layer in cache.layers]

    def log_probs(
        self, prompts: Sequence[Tensor], replies: Sequence[Ids], temperature: float = 1, after: Past | None = None
    ) -> tuple[Tensor, Tensor]:
        """Of each reply's tokens after its embedded prompt, and the mask of those that are not padding."""
        opening, seen = _left_padded(prompts)
        targets = pad_sequence([torch.tensor(ids, device=opening.device) for ids in replies], True, -1)
        mask, targets = targets >= 0, targets.clamp(min=0)
        already = after[0][0].shape[2] if after else 0
        attended = torch.cat([seen.new_ones(len(seen), already), seen, mask], dim=1)[:, :-1].long()
        logits = self.model(
            inputs_embeds=torch.cat([opening, self.model.get_input_embeddings()(targets)], dim=1)[:, :-1],
            attention_mask=attended,
            position_ids=(attended.cumsum(dim=1) - 1).clamp(min=0)[:, already:],
            cache=_cache(after, len(seen)) if after else None,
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


def _cache(past: Past | None, copies: int) -> transformers.DynamicCache:
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(past or ()):
        cache.update(keys.expand(copies, -1, -1, -1), values.expand(copies, -1, -1, -1), layer)
    return cache


def _linear_in_top(model: Any, layers: int) -> list[str]:
    decoder = model.get_decoder()
    if not (hasattr(decoder, "layers") and hasattr(decoder, "norm")):
        raise InputError("A pointing policy needs a base that is built as Llama and Qwen are. Choose another --base.")
    top = set(decoder.layers[-layers:].modules())
    return [name for name, module in model.named_modules() if module in top and isinstance(module, nn.Linear)]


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
