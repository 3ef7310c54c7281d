"""Opens a ChatGPT export. A conversation there is a tree, of which the branch that the user last saw is read."""

from collections import Counter
from typing import Any

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.benchmark.formats.json_file import JsonFile, table, text
from permem_gen.benchmark.formats.times import time_of
from permem_gen.benchmark.formats.unlabelled import LoggedChat, benchmark_of, by_time, exchanges_of

_HIDDEN = "is_visually_hidden_from_conversation"
_SPOKEN = ("text", "multimodal_text")


def open_chatgpt(file: JsonFile) -> Benchmark:
    return benchmark_of(file, "chatgpt", {"user": file.items}, _chats)


def _chats(conversations: list[Any], odd: Counter[str]) -> tuple[str, list[LoggedChat]]:
    chats = []
    for conversation in map(table, conversations):
        dialogue, _ = exchanges_of(filter(None, map(_as_shown, _branch(conversation))), odd)
        chats.append(LoggedChat(time_of(conversation.get("create_time")), dialogue, text(conversation.get("title"))))
    return "", by_time(chats, lambda chat: chat.time)


def _branch(conversation: dict[str, Any]) -> list[dict[str, Any]]:
    """From the root to `current_node`, or to the latest message if the export names none."""
    nodes = {name: table(node) for name, node in table(conversation.get("mapping")).items()}
    messages = {name: table(node.get("message")) for name, node in nodes.items()}
    if (name := text(conversation.get("current_node"))) not in nodes:
        name = by_time(list(nodes) or [""], lambda own: time_of(messages.get(own, {}).get("create_time")))[-1]
    branch = []
    while name in nodes:
        branch.append(messages[name])
        name = text(nodes.pop(name).get("parent"))
    return branch[::-1]


def _as_shown(message: dict[str, Any]) -> dict[str, Any] | None:
    """None for what the user never saw: custom instructions, reasoning, and what is said to tools."""
    content, hidden = table(message.get("content")), table(message.get("metadata")).get(_HIDDEN)
    if hidden or message.get("recipient") not in (None, "all") or content.get("content_type") not in _SPOKEN:
        return None
    return {"role": table(message.get("author")).get("role"), "content": content.get("parts")}
