"""A LangGraph assistant that remembers its user between chats, with no model call for the memory.

Run it with OPENAI_API_KEY set. For a local server, also set OPENAI_BASE_URL and MODEL.
"""

import operator
import os
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from openai import OpenAI

from permem_gen import SelectiveMemory

client = OpenAI()


class Conversation(TypedDict):
    user: str
    messages: Annotated[list[dict], operator.add]
    recalled: list[str]
    finished: bool


def memory_of(user: str, store: BaseStore) -> SelectiveMemory:
    saved = store.get(("memories",), user)
    return SelectiveMemory.from_json(saved.value["json"]) if saved else SelectiveMemory(token_budget=1000)


def recall(state: Conversation, runtime: Runtime) -> dict:
    found = memory_of(state["user"], runtime.store).search(state["messages"][-1]["content"], k=5)
    return {"recalled": [entry.text for entry in found]}


def answer(state: Conversation) -> dict:
    system = {"role": "system", "content": "In earlier chats, the user said:\n" + "\n".join(state["recalled"])}
    model = os.environ.get("MODEL", "gpt-5.4-mini")
    reply = client.chat.completions.create(model=model, messages=[system, *state["messages"]])
    return {"messages": [{"role": "assistant", "content": reply.choices[0].message.content}]}


def remember(state: Conversation, runtime: Runtime) -> None:
    """Once for each chat, when it is over."""
    if state["finished"]:
        memory = memory_of(state["user"], runtime.store)
        memory.add(state["messages"])
        runtime.store.put(("memories",), state["user"], {"json": memory.to_json()})


graph = StateGraph(Conversation).add_sequence([recall, answer, remember]).add_edge(START, "recall")
assistant = graph.compile(store=InMemoryStore())

for text in ["I'm allergic to peanuts. Is pesto safe for me?", "Which Thai dish should I order tonight?"]:
    result = assistant.invoke({"user": "ada", "messages": [{"role": "user", "content": text}], "finished": True})
    print(f"User: {text}\nRecalled: {result['recalled']}\nAssistant: {result['messages'][-1]['content']}\n")
