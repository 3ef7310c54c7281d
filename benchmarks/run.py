"""Measures the figures in docs/scale.md, one JSON line each. On Linux: python benchmarks/run.py [NAME...]"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
TOOL = [sys.executable, "-m", "permem_gen"]


def timed(*command):
    """Seconds, peak memory in MB, and what it printed."""
    began = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    return round(time.monotonic() - began, 2), usage.ru_maxrss // 1024, printed


@contextmanager
def serving(*flags):
    """Yields the server's address, and a dict that holds its counts once the block ends."""
    with subprocess.Popen([sys.executable, OPTIONS.provider, *map(str, flags)], stdout=subprocess.PIPE) as server:
        url, stats = server.stdout.readline().decode().strip(), {}
        try:
            yield url, stats
            with urllib.request.urlopen(f"{url}/stats") as response:
                stats.update(json.load(response))
        finally:
            server.kill()


def generating(out, url, users=20, concurrency=64):
    model = ["--model", "openai/fake", "--api-base", url, "--concurrency", concurrency]
    return [*TOOL, "generate", "--out", out, "--users", users, *model]


def beside_litellm(folder, flags, chains, figure):
    with serving(*flags) as (url, ours):
        timed(*generating(folder / "run", url))
    with serving(*flags) as (url, bare):
        timed(sys.executable, HERE / "bare_litellm.py", url, chains)
    return {"ours": round(figure(ours), 3), "bare_litellm": round(figure(bare), 3), "calls": ours["answered"]}


def slots_busy(folder):
    return beside_litellm(folder, ["--latency", 0.5, "--jitter", 0.5], 400, lambda s: s["busy_s"] / s["span_s"] / 64)


def calls_per_second(folder):
    return beside_litellm(folder, [], 300, lambda s: s["answered"] / s["span_s"])


def limited_provider(folder):
    with serving("--capacity", 12, "--latency", 0.2, "--jitter", 0.3) as (url, s):
        timed(*generating(folder / "run", url, users=4, concurrency=128))
    return {"capacity_used": s["busy_s"] / s["span_s"] / 12, "refused": s["throttled"] / s["requests"]}


def growth(folder):
    people = folder / "people.csv"
    people.write_text("persona\n" + "".join(f"A made-up person with the number {n}.\n" for n in range(300)))
    figures = {}
    for users in (20, 200):
        with serving() as (url, stats):
            command = [*generating(folder / str(users), url, users), "--personas", people]
            lines = json.loads(timed(*command, "--dry-run", "--json")[2])["lines"]
            seconds, memory, _ = timed(*command)
        with serving() as (url, again):
            rerun = timed(*command, "--api-base", url)[0]
        disk = sum(path.stat().st_size for path in (folder / str(users)).rglob("*")) // 10**6
        figures[users] = {"s": seconds, "memory_mb": memory, "disk_mb": disk, "calls": stats["answered"]}
        figures[users] |= {"estimated": round(sum(line["calls"]["expected"] for line in lines))}
        figures[users] |= {"rerun_s": rerun, "rerun_calls": again["requests"]}
    return figures


def scoring(folder):
    """`raw` under 5 budgets and 2 gates, on users of the paper's size: 104 sessions of 6,000 tokens, 100 facts."""
    rng, figures, bench = random.Random(0), {}, folder / "bench"
    vocabulary = (HERE.parent / "outputs/sample/personas.jsonl").read_text().split()
    replies = [" ".join(rng.choices(vocabulary, k=490)) for _ in range(8)]
    for user in range(200):
        (bench / f"u{user:03}").mkdir(parents=True)
        for number in range(1, 105):
            said = [" ".join(rng.choices(vocabulary, k=60)) for _ in replies]
            dialogue = []
            for message, reply in zip(said, replies, strict=True):
                dialogue += [{"role": "user", "content": message}, {"role": "assistant", "content": reply}]
            label = rng.random() < 0.55
            facts = [{"type": kind, "fact": said[n][:80]} for n, kind in enumerate(("user_profile", "ongoing_state"))]
            session = {"month": 1 + number // 4, "memory_required": label, "gt_memory": facts * label}
            session |= {"domain": str(label), "project_id": number // 8 if label else None, "event_id": number}
            (bench / f"u{user:03}/session_{number:04}.json").write_text(json.dumps(session | {"dialogue": dialogue}))
    budgets = [flag for budget in range(100, 600, 100) for flag in ("--budget", budget)]
    for users in (20, 200):
        flags = ["--judge", "verbatim", "--users", users, "--out", folder / str(users)]
        figures[users] = dict(zip(("s", "memory_mb"), timed(*TOOL, "evaluate", bench, *budgets, *flags), strict=False))
    return figures


def long_history(folder):
    """CPU seconds for one user under the `local` judge. The user is those of `reference`, one after another."""
    timed(*TOOL, "export", "reference", "--format", "permembench", "--out", folder / "paper")
    (user := folder / "bench" / "long").mkdir(parents=True)
    for number, path in enumerate(sorted((folder / "paper").glob("*/session_*.json"))[:1000], 1):
        session, owner = json.loads(path.read_text()), path.parent.name
        for fact in session["gt_memory"]:
            fact |= {key: f"{owner} {fact[key]}" for key in ("id", "supersedes") if fact[key]}
        session |= {"session_id": number, "month": 1 + number // 8, "date": None, "forgets": []}
        (user / f"session_{number:04}.json").write_text(json.dumps(session | {"domain": owner + session["domain"]}))
    figures = {}
    for sessions in (1, 100, 1000):
        before = os.times()
        flags = ["--sessions", sessions, "--budget", "none", "--token-budget", 1000, "--out", folder / str(sessions)]
        timed(*TOOL, "evaluate", folder / "bench", *flags)
        figures[sessions] = round(sum(os.times()[2:4]) - sum(before[2:4]), 1)
    return figures


def help_seconds(folder):
    return min(timed(*TOOL, "--help")[0] for _ in range(5))


EVERY = (help_seconds, slots_busy, calls_per_second, limited_provider, growth, scoring, long_history)
MEASURES = {measure.__name__: measure for measure in EVERY}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"any of {', '.join(MEASURES)}; all by default")
parser.add_argument("--provider", default=HERE / "provider.py", help="another server script with the same flags")
OPTIONS = parser.parse_args()
for name in OPTIONS.names or MEASURES:
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps({name: MEASURES[name](Path(scratch))}), flush=True)
