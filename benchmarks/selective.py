"""Measures the selective memory's time and state over a long history, on one core: python benchmarks/selective.py

The history is the sessions of `reference`, one user after another, so no text is embedded twice. Time is CPU time.
"""

import datetime
import json
import os
import statistics
import time

import permem_gen

SESSIONS, AVERAGED = 1000, 100

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

sessions = [session for user in permem_gen.load("reference") for session in user.sessions]
memory, seconds = permem_gen.SelectiveMemory(token_budget=1000), []
for number, session in enumerate(sessions[: SESSIONS + AVERAGED // 2], 1):
    messages = [turn.model_dump() for turn in session.dialogue]
    began = time.process_time()
    memory.add(messages, datetime.date(2020, 1, 1) + datetime.timedelta(days=3 * number))
    seconds.append(time.process_time() - began)
    if number % AVERAGED == 0:
        state_kb = len(memory.to_json()) // 1000
    if number % AVERAGED == AVERAGED // 2 and number > AVERAGED:
        around = {"session": number - AVERAGED // 2, "mean_ms": round(1000 * statistics.mean(seconds[-AVERAGED:]))}
        print(json.dumps(around | {"state_kb": state_kb}), flush=True)
