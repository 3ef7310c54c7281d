"""Fills the tables of docs/results.md and the README from stored rows: python scripts/write_results.py [FOLDER]

A table stands between `<!-- NAME -->` and `<!-- /NAME -->`, where NAME is one of `TABLES`.
"""

import re
import sys
from functools import cache
from pathlib import Path

from permem_gen.core.statistics import DIFFERENCE, mean_of
from permem_gen.scoring.results import Results, UserRetention, read_result_rows
from permem_gen.scoring.results_text import PUBLISHED, interval_text

ROOT = Path(__file__).parent.parent
FOLDERS = {path.name: path for part in ["baselines", "studies"] for path in (ROOT / "outputs" / part).glob("*/")}
PAGES = ["README.md", "docs/results.md"]
BUDGETS = [500, 1000, 2000, 4000]
ABLATIONS = ["no-history", "no-trimming", "no-replacement"]
PROMPTED_GATES = ["greedy", "context", "structure", "structure-online"]
UNTRAINED = {
    "amac": "amac-sentences",
    "icml": "icml",
    "memory-r1": "memory-r1-untrained",
    "membuilder": "membuilder-untrained",
}
SESSIONS_PRICED = 100


@cache
def results(folder):
    return Results.load(FOLDERS[folder])


class System:
    def __init__(self, folder, memory, gate="universal", tokens=1000):
        self.folder, self.results = folder, results(folder)
        [self.score] = [
            s for s in self.results.retention if (s.memory, s.gate, s.token_budget) == (memory, gate, tokens)
        ]

    def __str__(self):
        return interval_text(self.score.retention)

    def by_user(self):
        rows = read_result_rows(FOLDERS[self.folder], UserRetention)
        return {row.user: row.retention for row in rows if row.cell == self.score.cell}

    def less(self, other):
        ours, theirs = self.by_user(), other.by_user()
        return interval_text(mean_of([ours[user] - theirs[user] for user in ours], DIFFERENCE), "+")

    def held(self):
        return f"{self.score.tokens_held:,.0f}"

    def outlay(self):
        return outlay(self.results, self.results.cost_of(self.score))


def outlay(own, cost):
    """Calls and tokens for a fixed number of sessions, since the models here have no price."""
    if not cost or not cost.calls:
        return "none"
    scale = SESSIONS_PRICED / gate_score(own, "universal").sessions
    return f"{cost.calls * scale:,.0f} calls, {(cost.input_tokens + cost.output_tokens) * scale / 1000:,.0f}k tokens"


def gate_score(own, gate):
    return next(score for score in own.gates if (score.gate, score.part) == (gate, "all"))


def gate_row(folder, gate):
    own = results(folder)
    score, cost = gate_score(own, gate), next((c for c in own.costs if not c.cell and c.system == gate), None)
    rates = [f"{score.stored:.0%}", interval_text(score.f1), f"{score.fnr.value:.3f}", f"{score.fpr.value:.3f}"]
    return [f"`{gate}`", "hindsight" if score.hindsight else "online", *rates, outlay(own, cost)]


GATE_HEADER = ["Gate", "Decides", "Stores", "F1", "FNR", "FPR", "Cost"]


def headline():
    yield ["Memory of 1,000 tokens", "Written by", "Facts retained [95%]"]
    names = ["selective", "summary", "memory-r1", "rmm", "mem0", "membuilder"]
    systems = {f"`{name}`": System("large-memories", name) for name in names}
    systems["`langmem`"] = System("large-langmem", "langmem")
    systems["`raw`, the latest messages"] = System("large-memories", "raw")
    systems["`raw` behind a perfect gate"] = System("large-memories", "raw", "oracle")
    for name, system in sorted(systems.items(), key=lambda row: -row[1].score.retention.value):
        yield [name, "no language model" if system.outlay() == "none" else "a large model", system]


def curves_of_all_users():
    yield ["System", *(f"{tokens:,} tokens" for tokens in BUDGETS)]
    ours = [System("selective-all", "selective", tokens=tokens) for tokens in BUDGETS]
    yield ["**`selective`**", *ours]
    for gate in ["universal", "oracle"]:
        raw = [System("raw-all", "raw", gate, tokens) for tokens in BUDGETS]
        yield [f"Its gain over `raw` behind `{gate}`", *map(System.less, ours, raw)]


def curves_of_test_users():
    yield ["System", *(f"{tokens:,} tokens" for tokens in BUDGETS)]
    for gate in ["universal", "recurrence", "oracle"]:
        yield [f"`raw` behind `{gate}`", *(System("raw-test", "raw", gate, tokens) for tokens in BUDGETS)]
    for memory in ["selective", *ABLATIONS]:
        name = "**`selective`**" if memory == "selective" else f"`selective`, {memory.replace('-', ' ')}"
        yield [name, *(System("ablations-test", memory, "universal", tokens) for tokens in BUDGETS)]


def ablations():
    yield ["System", "Retention", "Lasting facts", "Project facts", "Superseded, still held", "Change from `selective`"]
    whole = System("ablations-ten", "selective")
    systems = {"**`selective`**": whole}
    systems |= {f"`selective`, {name.replace('-', ' ')}": System("ablations-ten", name) for name in ABLATIONS}
    systems["`raw`"] = System("ablations-ten", "raw")
    for name, own in systems.items():
        kinds = [f"{own.score.by_type[kind].value:.3f}" for kind in ["user_profile", "ongoing_state"]]
        stale = f"{own.score.total.superseded_held / own.score.total.superseded:.0%}"
        yield [name, own, *kinds, stale, "" if own is whole else own.less(whole)]


def fitted_gates():
    yield ["Gate", "F1, test users", "F1, 20 users", *(f"`raw` at {tokens:,}" for tokens in BUDGETS)]
    for gate in results("raw-all").settings["gate"]:
        f1 = [interval_text(gate_score(results(folder), gate).f1) for folder in ["raw-test", "raw-all"]]
        curve = [f"{System('raw-all', 'raw', gate, tokens).score.retention.value:.3f}" for tokens in BUDGETS]
        yield ["`recurrence`, no history" if gate == "recurrence-no-history" else f"`{gate}`", *f1, *curve]


def large_gates(folder, variant):
    yield [*GATE_HEADER, "Paper, gpt-5-mini", "Paper, Qwen3-14B"]
    for gate in ["universal", "recurrence", *PROMPTED_GATES]:
        papers = [PUBLISHED[model].get(gate, ("", ""))[variant] for model in ["gpt-5-mini", "qwen3-14b"]]
        yield [*gate_row(folder, gate), *papers]


def behind_both_gates(*systems):
    yield ["System", "Behind `universal`", "Behind `oracle`", "Gain from `oracle`", "Tokens held", "Cost"]
    for folder, memory in systems:
        universal, oracle = (System(folder, memory, gate) for gate in ["universal", "oracle"])
        yield [f"`{memory}`", universal, oracle, oracle.less(universal), universal.held(), universal.outlay()]


def large_memories():
    names = results("large-memories").settings["memory"]
    return behind_both_gates(*(("large-memories", name) for name in names), ("large-langmem", "langmem"))


def more_large_memories():
    others = [("large-memories-test", name) for name in ["raw", "mem0"]]
    return behind_both_gates(*others, ("large-graphiti-test", "graphiti"))


def judges():
    yield ["System", "`local` judge", "A large model as judge"]
    for folder, memory, gate in [("raw-test", "raw", "oracle"), ("selective-test", "selective", "universal")]:
        yield [f"`{memory}` behind `{gate}`", System(folder, memory, gate), System("large-judge-test", memory, gate)]


def embedded_gates():
    yield GATE_HEADER
    yield from (gate_row("embedded-gates", gate) for gate in ["universal", *PROMPTED_GATES])


def embedded_memories():
    yield ["System", "Retention", "Tokens held", "Cost"]
    for memory in results("embedded-memories").settings["memory"]:
        own = System("embedded-memories", memory)
        yield [f"`{memory}`", own, own.held(), own.outlay()]


def trained():
    yield ["Method", "Untrained", "Trained", "Gain over untrained", "Gain over `raw`", "Tokens held"]
    raw = System("trained-test", "raw")
    yield ["`raw`", raw, "", "", "", raw.held()]
    for method, untrained in UNTRAINED.items():
        before, after = System("trained-test", untrained), System("trained-test", f"{method}-trained")
        yield [f"`{method}`", before, after, after.less(before), after.less(raw), after.held()]


TABLES = {
    "headline": headline,
    "test-curves": curves_of_test_users,
    "all-curves": curves_of_all_users,
    "judges": judges,
    "ablations": ablations,
    "fitted-gates": fitted_gates,
    "large-gates-static": lambda: large_gates("large-gates-static", 0),
    "large-gates-dynamic": lambda: large_gates("large-gates", 1),
    "large-memories": large_memories,
    "more-large-memories": more_large_memories,
    "embedded-gates": embedded_gates,
    "embedded-memories": embedded_memories,
    "trained": trained,
}


def markdown(rows):
    header, *body = ([str(cell) for cell in row] for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in [header, *body]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def filled(text):
    marked = re.compile(r"(<!-- ([\w-]+) -->).*?(<!-- /\2 -->)", re.DOTALL)
    return marked.sub(lambda found: f"{found[1]}\n\n{markdown(TABLES[found[2]]())}\n\n{found[3]}", text)


if __name__ == "__main__":
    for page in PAGES:
        target = Path(sys.argv[1], Path(page).name) if sys.argv[1:] else ROOT / page
        target.write_text(filled((ROOT / page).read_text(encoding="utf-8")), encoding="utf-8")
