"""The same entries give the same retention."""

import json
import re
from itertools import count
from pathlib import Path

import pytest
from stored import DATA, assert_same, read

import permem_gen


class Sentences:
    """An entry for each sentence, where `raw` has one for each turn."""

    def __init__(self):
        self.texts, self.ids = {}, count()

    def write(self, chat):
        for message in chat.user_messages:
            self.texts |= {next(self.ids): sentence for sentence in re.split(r"(?<=[.?!])\s+", message)}

    def entries(self):
        return self.texts.items()

    def delete(self, ids):
        for entry_id in ids:
            del self.texts[entry_id]


class Overwrites(Sentences):
    """Rewrites five entries in turn."""

    def write(self, chat):
        self.texts[next(self.ids) % 5] = chat.user_messages[0]


JOBS = {
    "exact": {"memory": ["raw", Sentences, Overwrites], "budget": [10, 60]},
    "reference": {"protocol": "reference"},
    "static": {"variant": "static"},
    "static reference": {"variant": "static", "protocol": "reference"},
    "token budget": {"token_budget": 600},
    "turns": {"memory": Overwrites, "granularity": "turn"},
    "local judge": {"bench": "sample", "judge": "local-1", "users": 2, "sessions": 15, "budget": 15},
}


def write_literal_sample():
    """Three users of `sample`, who also say each fact word for word. Otherwise `verbatim` would find none."""
    permem_gen.export("sample", "literal", format="permembench")
    for path in Path("literal").glob("u0[123]/session_*.json"):
        session = read(path)
        for fact in session["gt_memory"]:
            session["dialogue"][fact["evidence_turn"]]["content"] += f" {fact['fact']}"
        path.write_text(json.dumps(session))


def figures(job):
    settings = {"bench": "literal", "judge": "verbatim", "gate": ["universal", "oracle"], "budget": 30, "users": 3}
    if "bench" not in job:
        write_literal_sample()
    results = permem_gen.evaluate(out="out", progress=False, **settings | job)
    return {
        f"{score.memory}, {score.gate}, {score.budget}": {
            "retention": round(score.retention.value, 9),
            **score.total.model_dump(include={"required", "kept", "lost", "superseded", "superseded_held"}),
        }
        for score in results.retention
    }


@pytest.mark.parametrize("name", JOBS)
def test_retention_is_as_released(name):
    assert_same(figures(JOBS[name]), read(DATA / "retention.json")[name])
