"""The gate in front of Mem0, so that Mem0's model calls are spent only on chats that are likely to matter again.

A small selective memory sees every chat, and so keeps a lasting fact that comes up in one which the gate skips.
Run it with the extra `mem0` and OPENAI_API_KEY set. For a local server, also set OPENAI_BASE_URL and MODEL.
"""

import os
import tempfile

import permem_gen

with tempfile.TemporaryDirectory() as folder:
    os.environ["MEM0_DIR"] = folder  # Mem0 reads this, and permem_gen's switch for its telemetry, when it is imported
    from mem0 import Memory

    mem0 = Memory.from_config(
        {
            "llm": {"provider": "openai", "config": {"model": os.environ.get("MODEL", "gpt-5.4-mini")}},
            "vector_store": {"provider": "qdrant", "config": {"path": ":memory:"}},
            "history_db_path": ":memory:",
        }
    )
    gate, essentials = permem_gen.load_gate("recurrence"), permem_gen.SelectiveMemory(token_budget=100)

    for session in permem_gen.load("reference")["dawit-tesfaye-a"].sessions[:10]:
        messages = [{"role": turn.role, "content": turn.content} for turn in session.dialogue]
        essentials.add(messages, session.date)
        if stored := gate.decide(messages, session.date):
            mem0.add(messages, user_id="dawit")
        print("stored " if stored else "skipped", messages[0]["content"][:90])

    question = "What does the user have to pay for?"
    print("Mem0:", [found["memory"] for found in mem0.search(question, filters={"user_id": "dawit"})["results"]])
    print("Selective:", [entry.text for entry in essentials.search(question, k=3)])
    mem0.close()
