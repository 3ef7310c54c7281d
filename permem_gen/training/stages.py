"""Runs one stage of training on a transformers `Trainer`, so that it shows progress and resumes."""

import json
import math
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from permem_gen.core.errors import PermemError
from permem_gen.core.seeds import seed_of
from permem_gen.training.context import FoldContext
from permem_gen.training.folder import Figures

Objective = Callable[[int], tuple[Tensor, Figures]]
"""Takes a step, counted from 0, to its loss and any other figures for the curve."""


class Stage:
    """It trains `parameters`, and freezes all else in `whole`. A stage that an earlier attempt finished is loaded.

    A `rewarded` stage fails if none of its steps got a reward.
    """

    def __init__(
        self,
        context: FoldContext,
        name: str,
        whole: nn.Module,
        parameters: Iterable[nn.Parameter],
        steps: int,
        rate: float,
        *,
        rewarded: bool = False,
    ) -> None:
        self._context, self._name, self._whole, self._rate = context, name, whole, rate
        self._trained = nn.ParameterList(parameters)
        self._checkpoints = context.scratch / name
        self._rewarded = rewarded
        self.steps = steps

    def arguments(self, batch: int = 1, at_once: int = 1) -> dict[str, Any]:
        """For any kind of `TrainingArguments`. A GPU takes `at_once` of a step's `batch`; a CPU gains nothing by it."""
        device = self._trained[0].device.type
        at_once = 1 if device == "cpu" else math.gcd(batch, at_once)
        return {
            "per_device_train_batch_size": at_once,
            "gradient_accumulation_steps": batch // at_once,
            "output_dir": str(self._checkpoints),
            "max_steps": self.steps,
            "learning_rate": self._rate,
            "seed": seed_of(self._context.settings.seed, self._name),
            "use_cpu": device == "cpu",
            "bf16": False,  # a model keeps the precision that it was loaded in
            "dataloader_pin_memory": False,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,
            "save_strategy": "no",
            "save_total_limit": 2,
            "disable_tqdm": True,
            "report_to": "none",
        }

    def minimise(self, objective: Objective, save_after: int = 1) -> None:
        """An objective that carries something from step to step is saved only after each `save_after` steps."""
        figures: Figures = {}

        def loss(step: int) -> Tensor:
            torch.manual_seed(seed_of(self._context.settings.seed, self._name, step))
            value, others = objective(step)
            figures.clear()
            figures.update(others)
            return value

        def trainer() -> Trainer:
            return _Minimiser(loss, self._trained, TrainingArguments(**self.arguments(), remove_unused_columns=False))

        self.run(trainer, lambda logs: {"loss": logs["loss"], **figures}, save_after)

    def run(self, make: Callable[[], Trainer], figures: Callable[[Figures], Figures], save_after: int = 1) -> None:
        """`figures` picks the curve's from the trainer's logs."""
        done = self._checkpoints.with_suffix(".safetensors")
        self._whole.requires_grad_(False)
        if done.exists():
            self._trained.load_state_dict(load_file(done))
        elif self.steps:
            self._context.log.doing(self._name)
            self._trained.requires_grad_(True)
            self._train(make(), _Watcher(self._context, self._name, figures, save_after))
            if self._rewarded and not self._context.log.has_rewards(self._name):
                shutil.rmtree(self._checkpoints, ignore_errors=True)
                raise PermemError(
                    f"Every call that was to reward the stage '{self._name}' failed, so it learned nothing. "
                    "training.json lists the failures. Mend their cause, and run the command again."
                )
            self._context.log.curve.save()
            save_file(self._trained.state_dict(), draft := done.with_suffix(".part"))
            draft.replace(done)
        self._whole.requires_grad_(False).eval()

    def _train(self, trainer: Trainer, watcher: TrainerCallback) -> None:
        trainer.args._n_gpu = min(1, trainer.args.n_gpu)  # or it would split each group of rollouts between cards
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(watcher)
        trainer.train(resume_from_checkpoint=_last_whole_checkpoint(self._checkpoints))


@contextmanager
def explaining_a_full_gpu() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise PermemError(
            "The GPU ran out of memory. Free it and run the command again, or lower lora.batch, lora.rollouts or "
            "lora.most_prompt_tokens and use a new --out."
        ) from None


class _Minimiser(Trainer):  # type: ignore[misc]
    """Its model is only what is trained, so that a checkpoint holds no frozen weights."""

    def __init__(self, loss: Callable[[int], Tensor], trained: nn.Module, arguments: TrainingArguments) -> None:
        steps = range(arguments.max_steps)
        super().__init__(trained, arguments, lambda batch: {"step": torch.tensor(batch)}, steps)
        self._loss = loss

    def compute_loss(self, *_: Any, **__: Any) -> Tensor:
        return self._loss(self.state.global_step)


class _Watcher(TrainerCallback):  # type: ignore[misc]
    def __init__(
        self, context: FoldContext, stage: str, figures: Callable[[Figures], Figures], save_after: int
    ) -> None:
        self._context, self._stage, self._figures, self._save_after = context, stage, figures, save_after
        self._saved = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        due = time.monotonic() - self._saved >= self._context.settings.checkpoint_seconds
        control.should_save = due and state.global_step % self._save_after == 0 and state.global_step < state.max_steps

    def on_log(self, args: Any, state: Any, control: Any, logs: Figures, **_: Any) -> None:
        if "loss" in logs:
            self._context.log.step(self._stage, state.global_step, state.max_steps, self._figures(logs))
        if control.should_save:  # first, so that the curve is never behind a checkpoint
            self._context.log.curve.save()
            self._saved = time.monotonic()


def _last_whole_checkpoint(folder: Path) -> str | None:
    for checkpoint in sorted(folder.glob("checkpoint-*"), key=lambda path: -int(path.name.rpartition("-")[2])):
        try:
            json.loads((checkpoint / "trainer_state.json").read_bytes())  # the file that is written last
            return str(checkpoint)
        except (OSError, ValueError):
            shutil.rmtree(checkpoint)
    return None
