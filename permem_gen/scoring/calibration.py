"""Measures a judge on pairs of a fact and an entry whose right verdict is known."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from permem_gen.core.decoding import PathLike
from permem_gen.core.embeddings import embedder
from permem_gen.core.errors import CallFailed
from permem_gen.core.files import append_rows, replacing
from permem_gen.core.language import looks_english
from permem_gen.core.records import Record
from permem_gen.core.seeds import dice
from permem_gen.jobs.engine import LocalEngine
from permem_gen.jobs.job import Job
from permem_gen.jobs.progress import Outlook
from permem_gen.llm.client import together
from permem_gen.llm.usage import Usage
from permem_gen.scoring.judges.pairs import Pair, read_pairs
from permem_gen.scoring.judges.running import RunningJudge, judging
from permem_gen.scoring.plugins.finding import find
from permem_gen.scoring.plugins.running import Launcher
from permem_gen.scoring.settings import score_settings, scoring_prompts

_VERDICTS, _SUMMARY = "verdicts.jsonl", "calibration.json"


class Rate(Record):
    errors: int
    pairs: int


class Calibration(Record):
    judge: str
    model: str | None
    pairs: int
    failed: int
    """Pairs with no verdict. They count in no rate."""
    balanced_accuracy: float | None
    false_rejects: Rate
    false_accepts: Rate
    false_accepts_by_kind: dict[str, Rate]
    notes: list[str]
    usage: list[Usage]


def calibrate(source: str, out: PathLike, *, config: PathLike | None = None, **flags: Any) -> Calibration:
    settings = score_settings(config, flags)
    pairs, judge = read_pairs(source), find("judges", settings.judge.use).as_chosen(settings.judge)
    job = Job(out, settings, judge.declares("model_roles", ()), scoring_prompts(settings))
    entries: dict[str, set[str]] = defaultdict(set)
    for pair in pairs:
        entries[pair.fact].add(pair.entry)
    verdicts: dict[tuple[str, str], bool] = {}
    failures: list[str] = []

    async def judge_fact(fact: str, running: RunningJudge) -> None:
        # Files tend to list the true entry first, which a judge could learn from.
        shuffled = dice(fact).sample(sorted(entries[fact]), len(entries[fact]))
        try:
            verdicts.update(
                zip([(fact, entry) for entry in shuffled], await running.keeps(fact, shuffled), strict=True)
            )
        except CallFailed as error:
            failures.append(str(error))

    async def judge_all(engine: LocalEngine) -> None:
        launcher = Launcher(embedder(settings.embedder), settings.plugin_timeout)
        async with judging(judge, engine.client("pairs"), launcher) as running:
            await together(judge_fact(fact, running) for fact in entries)

    notes = []
    if judge.declares("english_only") and not looks_english(" ".join(list(entries)[:200])):
        notes.append(f"The judge '{judge.name}' is English-only, and these pairs do not seem to be in English.")
    with job.claimed() as folder:
        job.run_here(judge_all, lambda: Outlook(f"{len(verdicts)} verdicts"))
        judged = [(pair, verdicts[pair.fact, pair.entry]) for pair in pairs if (pair.fact, pair.entry) in verdicts]
        result = Calibration(
            judge=judge.name,
            model=job.models().get("judge", {}).get("model"),
            pairs=len(pairs),
            failed=len(pairs) - len(judged),
            **_rates(judged),
            notes=notes + sorted(failures)[:1],
            usage=job.usage(),
        )
        job.set_aside([_VERDICTS, _SUMMARY])
        with replacing(folder / _VERDICTS) as file:
            append_rows(file, (pair.row | {"verdict": verdicts.get((pair.fact, pair.entry))} for pair in pairs))
        job.save(_SUMMARY, result)
    return result


def _rates(judged: list[tuple[Pair, bool]]) -> dict[str, Any]:
    def rate(present: bool, kind: str | None = None) -> Rate:
        wrong = [
            verdict != present for pair, verdict in judged if pair.present == present and kind in (None, pair.kind)
        ]
        return Rate(errors=sum(wrong), pairs=len(wrong))

    both = [rate(True), rate(False)]
    kinds = sorted({pair.kind for pair, _ in judged if pair.kind and not pair.present})
    return {
        "balanced_accuracy": fmean(1 - r.errors / r.pairs for r in both) if all(r.pairs for r in both) else None,
        "false_rejects": both[0],
        "false_accepts": both[1],
        "false_accepts_by_kind": {kind: rate(False, kind) for kind in kinds},
    }
