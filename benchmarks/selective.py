"""Measures the selective memory's time and state over a long history, on one core: python benchmarks/selective.py

The history is the sessions of `reference`, one user after another. Users write more or less, so the same hundred
sessions are timed at each age of a memory. Time is CPU time.
"""

import datetime
import json
import multiprocessing
import os
import statistics
import time

import permem_gen

LAST, AVERAGED = 1050, 100


def measure(around):
    sessions = [session for user in permem_gen.load("reference") for session in user.sessions]
    memory, seconds = permem_gen.SelectiveMemory(token_budget=1000), []
    for number, session in enumerate(sessions[LAST - around - AVERAGED // 2 : LAST]):
        messages = [turn.model_dump() for turn in session.dialogue]
        began = time.process_time()
        memory.add(messages, datetime.date(2020, 1, 1) + datetime.timedelta(days=3 * number))
        seconds.append(time.process_time() - began)
    return {
        "session": around,
        "mean_ms": round(1000 * statistics.mean(seconds[-AVERAGED:])),
        "mean_ms_of_whole_history": round(1000 * statistics.mean(seconds)),
        "state_kb": len(memory.to_json()) // 1000,
    }


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:  # a new process has embedded nothing yet
        for figures in pool.imap(measure, [100, 300, 1000]):
            print(json.dumps(figures), flush=True)
