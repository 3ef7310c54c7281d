"""The learning curve, kept so that a step which is run again after a kill stands in it once."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from permem_gen.core.errors import PermemError
from permem_gen.core.files import stream_records, write_records
from permem_gen.jobs.progress import Outlook, Progress
from permem_gen.training.folder import CurvePoint, Figures


class Curve:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.points = {(point.model, point.stage, point.step): point for point in stream_records(path, CurvePoint)}

    def add(self, point: CurvePoint) -> None:
        self.points[point.model, point.stage, point.step] = point

    def save(self) -> None:
        write_records(self._path, self.points.values())

    def stages(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Each figure early and late in each stage."""
        series: dict[str, dict[str, dict[int, list[float]]]] = defaultdict(lambda: defaultdict(dict))
        for point in self.points.values():
            for name, value in point.figures.items() if point.step is not None else ():
                series[point.stage][name].setdefault(point.step or 0, []).append(value)
        return {
            stage: {name: _ends(map(fmean, by_step.values())) for name, by_step in figures.items()}
            for stage, figures in series.items()
        }

    def left_out(self, users: Mapping[str, int]) -> dict[str, Figures]:
        """Averaged over the models, each counting as often as it leaves `users` out."""
        values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for point in self.points.values():
            for name, value in point.figures.items() if point.step is None else ():
                values[point.stage][name] += [value] * users[point.model]
        return {moment: {name: fmean(each) for name, each in figures.items()} for moment, figures in values.items()}


@dataclass(frozen=True)
class Log:
    """One model's part of the curve."""

    curve: Curve
    model: str
    leaves_users_out: bool
    progress: Progress
    heading: str
    notes: list[str]

    def step(self, stage: str, step: int, steps: int, figures: Figures) -> None:
        if not all(map(math.isfinite, figures.values())):
            raise PermemError(f"Training diverged at step {step} of {stage}. Lower its rate, and use a new --out.")
        self.curve.add(CurvePoint(model=self.model, stage=stage, step=step, figures=figures))
        parts = [self.heading, f"{stage} {step}/{steps}", *(f"{name} {value:.3f}" for name, value in figures.items())]
        self.progress.outlook = lambda: Outlook(" | ".join(parts), lambda: steps - step, step)

    def has_rewards(self, stage: str) -> bool:
        own = (point for point in self.curve.points.values() if (point.model, point.stage) == (self.model, stage))
        return any(name.endswith("reward") for point in own for name in point.figures)

    def doing(self, what: str) -> None:
        self.progress.outlook = lambda: Outlook(f"{self.heading} | {what}", done=0)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.progress.say(text)

    def measure(self, moment: str, figures: Callable[[], Figures]) -> None:
        """On the users left out, unless an earlier attempt has."""
        if self.leaves_users_out and (self.model, moment, None) not in self.curve.points:
            self.doing(f"measuring the {moment} model")
            self.record(moment, figures())

    def record(self, moment: str, figures: Figures) -> None:
        self.curve.add(CurvePoint(model=self.model, stage=moment, step=None, figures=figures))
        self.curve.save()


def _ends(series: Iterable[float]) -> tuple[float, float]:
    values = list(series)
    fifth = max(1, len(values) // 5)
    return fmean(values[:fifth]), fmean(values[-fifth:])
