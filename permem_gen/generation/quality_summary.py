"""The meta-evaluation's result: pass rates and agreement, and what limits their worth."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean

from permem_gen.benchmark.schema import Rating
from permem_gen.core.display import Table
from permem_gen.core.records import Record
from permem_gen.core.statistics import gwet_ac1

ONE_MODEL = "Every judge is the same model, so these ratings show no agreement between models."


class ItemQuality(Record):
    item: str
    rated: int
    pass_rate: float
    """The mean over items of the share of raters who passed it."""
    pass_rate_by_rater: dict[str, float]
    ac1: float | None


class Quality(Record):
    items: list[ItemQuality]
    failed_ratings: int
    caveats: list[str]

    @property
    def remarks(self) -> list[str]:
        failed = f"{self.failed_ratings} rating(s) failed, and are left out."
        return [failed, *self.caveats] if self.failed_ratings else self.caveats


def summarise(ratings: Iterable[Rating], failed: int, models: Mapping[str, Sequence[str]]) -> Quality:
    """`models` names the models of each role, the panel's under `judge`."""
    by_item: dict[str, list[Rating]] = defaultdict(list)
    for rating in ratings:
        by_item[rating.item].append(rating)
    items = [_item_quality(item, by_item[item]) for item in ("profile", "skeleton", "dialogue") if item in by_item]
    return Quality(items=items, failed_ratings=failed, caveats=_caveats(models))


def _item_quality(item: str, ratings: list[Rating]) -> ItemQuality:
    votes: dict[tuple[str, int | None], list[bool]] = defaultdict(list)
    by_rater: dict[str, list[bool]] = defaultdict(list)
    for rating in ratings:
        votes[rating.user, rating.session_id].append(rating.passed)
        by_rater[rating.rater].append(rating.passed)
    return ItemQuality(
        item=item,
        rated=len(votes),
        pass_rate=fmean(map(fmean, votes.values())),
        pass_rate_by_rater={rater: fmean(passed) for rater, passed in sorted(by_rater.items())},
        ac1=gwet_ac1(list(votes.values())),
    )


def self_assessment(judges: Iterable[str], authors: Collection[str]) -> list[str]:
    return [
        f"Judge and author are the same model ({name}), so these pass rates are self-assessment."
        for name in dict.fromkeys(judges)
        if name in authors
    ]


def _caveats(models: Mapping[str, Sequence[str]]) -> list[str]:
    authors = {name for role, names in models.items() if role != "judge" for name in names}
    caveats = self_assessment(models["judge"], authors)
    return [*caveats, ONE_MODEL] if len(set(models["judge"])) == 1 else caveats


def quality_table(quality: Quality) -> Table:
    raters = sorted({rater for item in quality.items for rater in item.pass_rate_by_rater})
    rows = [
        [
            item.item,
            str(item.rated),
            _percent(item.pass_rate),
            *(_percent(item.pass_rate_by_rater.get(rater)) for rater in raters),
            "-" if item.ac1 is None else f"{item.ac1:.3f}",
        ]
        for item in quality.items
    ]
    header = ["Item", "Rated", "Pass rate", *(rater.partition(" (")[0] for rater in raters), "Gwet's AC1"]
    return Table(header, rows, title="Quality, as rated by models")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
