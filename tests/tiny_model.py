"""A real Llama with random weights and a tokenizer of its own, small enough to train in a second."""

from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

import permem_gen

TEMPLATE = (
    "{% for message in messages %}<s>{{ message.role }}\n{{ message.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
REPLY = '{"operations":[{"operation":"ADD","entry":0,"text":"The user"}],"facts":[],"old_text":"APPEND UPDATE"}'


def write_tiny_model(folder):
    user = next(iter(permem_gen.load("sample")))
    texts = [turn.content for session in user.sessions for turn in session.dialogue] + [f.fact for f in user.facts]
    texts += [REPLY] * 50
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(texts, vocab_size=1024, special_tokens=["<s>", "</s>"], show_progress=False)
    Path(folder).mkdir(exist_ok=True)
    pieces.save(str(Path(folder, "tokenizer.json")))
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(Path(folder, "tokenizer.json")), eos_token="</s>", chat_template=TEMPLATE
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=1024, bos_token_id=0, eos_token_id=1, initializer_range=0.2, **shape)
    LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)
