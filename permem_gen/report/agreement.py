"""People's and models' ratings of the benchmark, and how far they agree."""

from collections.abc import Sequence
from pathlib import Path

from permem_gen.benchmark.dataset import Benchmark
from permem_gen.core.display import Table
from permem_gen.core.errors import InputError
from permem_gen.core.files import read_record
from permem_gen.core.statistics import CONFIDENCE, Estimate
from permem_gen.rating.job import QUALITY_FILE, RATINGS_FILE, MetaEvaluation, meta_evaluate
from permem_gen.rating.sheets import LABEL_TASKS, SAMPLE_SIZE
from permem_gen.report.answers import PlainAnswer
from permem_gen.report.paths import PathHider
from permem_gen.report.wording import counted, listed
from permem_gen.scoring.results_text import interval_text

_QUESTION = "Do people agree with it?"
_INTERVAL = f"[{CONFIDENCE:.0%}]"


def read_ratings(paths: Sequence[Path], benchmark: Benchmark) -> MetaEvaluation:
    """Each path is a filled sheet or the folder of `quality`. No model is called."""
    folders = [path for path in paths if path.is_dir()]
    for folder in folders:
        if not (folder / RATINGS_FILE).is_file():
            raise InputError(f"{folder} has no {RATINGS_FILE}, which models fill. Give --ratings each sheet.")
    sheets = [path / RATINGS_FILE if path in folders else path for path in paths]
    rated = meta_evaluate(benchmark, out=None, sheets=sheets, judge_models=[], tasks=[], size=SAMPLE_SIZE, config=None)
    before = [
        read_record(folder / QUALITY_FILE, MetaEvaluation) for folder in folders if (folder / QUALITY_FILE).is_file()
    ]
    if absent := sorted({name for own in before for name in _people(own)} - set(_people(rated))):
        note = f"The ratings of {listed(absent)} are left out. Give `--ratings` their sheets too."
        rated = rated.model_copy(update={"caveats": [*rated.caveats, note]})
    hide = PathHider([own.rater for task in rated.tasks for own in task.raters])
    return MetaEvaluation.model_validate(hide(rated.model_dump(mode="json")))


def people_answer(rated: MetaEvaluation | None) -> PlainAnswer:
    if not rated or not (people := _people(rated)):
        remedy = "Rate a sample under Rate, save the file, and make the report again with `--ratings FILE`."
        return PlainAnswer(_QUESTION, "No person's ratings came with this report.", [remedy])
    passes = [
        (own.items, own.pass_rate)
        for task in rated.tasks
        for own in task.raters
        if own.rater_kind == "human" and task.task not in LABEL_TASKS
    ]
    same: dict[str, list[tuple[int, Estimate | None]]] = {"human": [], "model": [], "labels": []}
    for pair in (pair for task in rated.tasks for pair in task.pairs if pair.raters[0].startswith("human: ")):
        kind = pair.raters[1].partition(": ")[0]
        same[kind if kind in same else "labels"].append((pair.items, pair.same_answer))
    sentences = {
        "found its quality good enough to pass in {} of {}": passes,
        "gave the benchmark's label in {} of {}": same["labels"],
        "agreed with the models in {} of {}": same["model"],
        "agreed with each other in {} of {}": same["human"],
    }
    nouns = ["rating", "rating", "comparison", "comparison"]
    said = [_pooled(form, noun, own) for (form, own), noun in zip(sentences.items(), nouns, strict=True) if own]
    first, *rest = said or ["rated it, and there is nothing to compare that with"]
    details = [f"They {sentence}." for sentence in rest]
    if same["labels"]:
        details.append("A person labels from one chat alone, so where labels need history, about half will differ.")
    return PlainAnswer(_QUESTION, f"{counted(len(people), 'person', 'people')} {first}.", details)


def agreement_tables(rated: MetaEvaluation) -> list[Table]:
    """Those that have rows."""
    pairs = [
        [task.task, *pair.raters, pair.items, interval_text(pair.same_answer), interval_text(pair.ac1)]
        for task in rated.tasks
        for pair in task.pairs
    ]
    rates = [
        [task.task, f"{own.rater_kind}: {own.rater}", own.items, interval_text(own.pass_rate)]
        for task in rated.tasks
        for own in task.raters
    ]
    gaps = [
        [own.rater, own.items, *map(interval_text, (own.one_chat, own.with_history, own.gap))]
        for own in rated.history_gaps
    ]
    of_pairs = ["Task", "Rater", "Compared with", "Items", f"Same answer {_INTERVAL}", f"Gwet's AC1 {_INTERVAL}"]
    of_gaps = ["Rater", "Items", *(f"{name} {_INTERVAL}" for name in ("From one chat", "With the history", "Gap"))]
    tables = [
        Table(of_pairs, pairs, 3, "Agreement between raters"),
        Table(["Task", "Rater", "Items", f"Passed or stored {_INTERVAL}"], rates, 2, "Each rater's answers"),
        Table(of_gaps, gaps, 1, "Share of labels that a rater gets right"),
    ]
    return [table for table in tables if table.rows]


def _people(rated: MetaEvaluation) -> list[str]:
    return sorted({own.rater for task in rated.tasks for own in task.raters if own.rater_kind == "human"})


def _pooled(form: str, noun: str, shares: list[tuple[int, Estimate | None]]) -> str:
    total = sum(items for items, _ in shares)
    return form.format(f"{sum(items * own.value for items, own in shares if own) / total:.0%}", counted(total, noun))
