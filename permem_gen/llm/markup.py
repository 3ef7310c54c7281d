"""The reasoning markup and chat-template tokens of the common model families, which servers may leave in a reply."""

import re

_THINK = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"
_OPENS_THOUGHTS = (
    rf"<{_THINK}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|START_THINKING\|>"
    r"|<\|channel\|>(?:analysis|commentary)|<\|channel>thought"
)
_CLOSES_THOUGHTS = (
    rf"</{_THINK}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|END_THINKING\|>"
    r"|<\|channel\|>final[^\n]{0,40}?<\|message\|>|<channel\|>|assistantfinal|\[BEGIN FINAL RESPONSE\]"
)
_TOKEN = r"<[|｜][\w▁]{1,40}[|｜]>|<\|[a-z]+>|<[a-z]+\|>|<(?:start|end)_of_turn>|<[be]os>|\[/?INST\]|<</?SYS>>"
_MARKUP = re.compile(f"{_OPENS_THOUGHTS}|{_CLOSES_THOUGHTS}|{_TOKEN}")
TEMPLATE_TOKEN = re.compile(_TOKEN)
_CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)

_THOUGHTS_BEGIN = re.compile(rf"\s*(?:<\|start\|>assistant)?(?:{_OPENS_THOUGHTS})")
_THOUGHTS_END = re.compile(_CLOSES_THOUGHTS)
_HEADER = re.compile(
    r"(?:\s|<\|im_start\|>assistant|<\|start_header_id\|>assistant<\|end_header_id\|>|<start_of_turn>model"
    r"|<\|assistant\|>|<｜Assistant｜>|<\|START_RESPONSE\|>|<\|begin_of_solution\|>|<answer>|<response>|<s>)*"
)
_ENDING = re.compile(rf"(?:{_TOKEN}|</s>|</answer>|</response>|\[END FINAL RESPONSE\])\Z")
_LONGEST_ENDING = 50


def final_text(text: str) -> str:
    """What a reply says after its reasoning, without the tokens around it. Some templates open the reasoning
    themselves, so a closing tag is enough. Inside JSON or code, a tag is just text."""
    if not text.lstrip().startswith(("{", "```")) and (end := _THOUGHTS_END.search(_without_code(text))):
        text = text[end.end() :]
    if _THOUGHTS_BEGIN.match(text):
        return ""
    if (header := _HEADER.match(text)) and header[0].strip():
        text = text[header.end() :]
    while ending := _ENDING.search(text := text.rstrip(), max(0, len(text) - _LONGEST_ENDING)):
        text = text[: ending.start()]
    return text


def markup_in(text: str) -> str | None:
    """The first piece that stands outside code."""
    found = _MARKUP.search(_without_code(text))
    return found[0] if found else None


def _without_code(text: str) -> str:
    """Of the same length. Reasoning can hold a stray backtick, so after an opening tag nothing counts as code."""
    return text if _THOUGHTS_BEGIN.match(text) else _CODE.sub(lambda code: " " * len(code[0]), text)
