"""Small benchmarks in the paper's layout, and ways to read results."""

import json
import shutil
from pathlib import Path

import permem_gen

ROOT = Path(__file__).parent.parent


def session(*said, facts=(), label=True, project=1, **fields):
    dialogue = [
        turn for text in said for turn in ({"role": "user", "content": text}, {"role": "assistant", "content": "Ok."})
    ]
    memories = [{"type": "user_profile", "probing_question": "What?", "answer": "That"} | fact for fact in facts]
    base = {"month": 1, "domain": "Bees" if label else "Boats", "memory_required": label}
    return base | {"project_id": project if label else None, "gt_memory": memories, "dialogue": dialogue} | fields


def write_bench(folder="bench", **users):
    for user, sessions in users.items():
        Path(folder, user).mkdir(parents=True, exist_ok=True)
        for number, fields in enumerate(sessions, 1):
            document = {"uuid": user, "session_id": number, "event_id": number} | fields
            Path(folder, user, f"session_{number:04}.json").write_text(json.dumps(document))
    return folder


def rows(name, out="out"):
    return [json.loads(line) for line in Path(out, f"{name}.jsonl").read_text().splitlines()]


def evaluate(bench="bench", out="out", **settings):
    return permem_gen.evaluate(bench, out, **{"judge": "verbatim", "gate": "universal", "progress": False} | settings)


def train(method, bench="sample", out="trained", **settings):
    """On the first sessions of two users, one of whom is left out."""
    small = {"users": 2, "sessions": 8, "cross_fit": False, "progress": False}
    return permem_gen.train(method, bench, out, **small | settings)


def weights_of(folder):
    paths = [path for path in Path(folder, "models").rglob("*") if path.suffix in (".safetensors", ".json")]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.name != "adapter_config.json"}


def copy_checkout(target):
    """All that a build needs."""
    for name in ("permem_gen", "prompts", "personas", "outputs/sample", "outputs/reference", "outputs/baselines"):
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, target)
