"""Lightning's loop in rounds of a fixed number of steps, each ending in a validation and a checkpoint."""

import json
import logging
import math
import os
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import lightning
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from torch.utils.data import DataLoader, Dataset, Sampler

from anyview.errors import AnyviewError
from anyview.runs.checkpoints import SafeCheckpoints
from anyview.storage import refuse_foreign, write_atomically

MODEL_FILE, CHECKPOINT_FILE, HISTORY_FILE = "model.safetensors", "checkpoint.safetensors", "validation.json"
_FIRST_ROUND_MARK = ".first-round"  # while it is there, a model without a checkpoint is this run's own


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    workers: int = 0  # processes that prepare batches
    processes: int = 1  # that train, on each machine
    machines: int = 1


def refuse_others_work(out: Path, more_names: Iterable[str] = ()) -> None:
    """Only a run that was begun in the folder may replace what is there."""
    if not any((out / name).exists() for name in (CHECKPOINT_FILE, _FIRST_ROUND_MARK)):
        if (Path(os.path.realpath(out)) / MODEL_FILE).exists():
            raise AnyviewError(f"{out}: holds a model that would be overwritten; choose another folder")
        refuse_foreign(out, [CHECKPOINT_FILE, HISTORY_FILE, *more_names])


def stored_settings(out: Path) -> dict[str, Any]:
    """Of the run that was begun in this folder, if any."""
    path = out / CHECKPOINT_FILE
    return SafeCheckpoints().load_checkpoint(path)["settings"] if path.exists() else {}


class Run(lightning.LightningModule):
    """`settings` is everything that decides the weights: a run resumes only under those that began it."""

    def __init__(self, out: Path, settings: dict[str, Any], steps: int, round_steps: int) -> None:
        super().__init__()
        self.out, self.steps, self.round_steps = out, steps, min(round_steps, steps)
        self.settings = json.loads(json.dumps(settings))
        self.history: list[dict[str, float]] = []

    def finish_round(self) -> tuple[dict[str, float], str]:
        """Validate and save the model. Returns the figures, and the same in words."""
        raise NotImplementedError

    def with_schedule(self, optimizer: torch.optim.Optimizer, warm_up_share: float) -> OptimizerLRScheduler:
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (1 + warm_up_share * self.steps), 1 - step / self.steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_epoch_end(self) -> None:
        words = ""
        if self.trainer.is_global_zero:
            self.eval()
            with torch.no_grad():
                figures, words = self.finish_round()
            self.train()
            self.history.append({"step": self.global_step, **figures})
            report = {"version": 1, "history": self.history}
            write_atomically(self.out / HISTORY_FILE, json.dumps(report, indent=1).encode())
        self.trainer.save_checkpoint(self.out / CHECKPOINT_FILE)
        (self.out / _FIRST_ROUND_MARK).unlink(missing_ok=True)
        self.print(f"step {self.global_step}: {words}", file=sys.stderr)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(settings=self.settings, history=self.history)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]

    def steps_done(self) -> int:
        if not (self.out / CHECKPOINT_FILE).exists():
            refuse_others_work(self.out)
            return 0
        checkpoint = SafeCheckpoints().load_checkpoint(self.out / CHECKPOINT_FILE)
        stored = checkpoint["settings"]
        stored.setdefault("rotations", stored.get("turns"))  # as earlier releases named it
        changed = [name for name, value in self.settings.items() if stored.get(name) != value]
        if changed:
            raise AnyviewError(
                f"{self.out}: holds a run with other {', '.join(changed)}; choose another folder"
            )
        return int(checkpoint["global_step"])


class _RoundBatches(Sampler[int]):
    """The numbers of this process's batches in a round. Lightning calls a round an epoch."""

    def __init__(self, run: Run, first_round: int) -> None:
        self.run, self.round = run, first_round

    def set_epoch(self, epoch: int) -> None:
        self.round = epoch

    def __iter__(self) -> Iterator[int]:
        steps = range(self.round * len(self), min((self.round + 1) * len(self), self.run.steps))
        return (step * self.run.trainer.world_size + self.run.global_rank for step in steps)

    def __len__(self) -> int:
        return self.run.round_steps


class _Bar(lightning.Callback):
    """One bar for the whole run, on standard error; Lightning's own restarts at each round."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.task = progress, progress.add_task("Training")

    def on_train_start(self, trainer: lightning.Trainer, run: Any) -> None:
        self.progress.reset(self.task, total=run.steps, completed=trainer.global_step)
        if trainer.is_global_zero:
            self.progress.start()

    def on_train_batch_end(self, trainer: lightning.Trainer, *_: Any, **__: Any) -> None:
        self.progress.update(self.task, completed=trainer.global_step)


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """It gives advice on settings that users do not hold."""
    levels = {
        logger: logger.level for logger in map(logging.getLogger, ("lightning.pytorch", "lightning.fabric"))
    }
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            for logger in levels:
                logger.setLevel(logging.WARNING)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def fit(run: Run, batches: Dataset[Any], hardware: Hardware) -> None:
    """Train, or carry on from the checkpoint. For exact resume, a batch must depend only on its number."""
    done = run.steps_done()
    if done >= run.steps:
        return
    if done:
        print(f"Resuming at step {done}", file=sys.stderr)
    else:
        write_atomically(run.out / _FIRST_ROUND_MARK, b"")
    batches[0]  # bad data fails here, in one line, and not inside a worker
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=_RoundBatches(run, done // run.round_steps),
        num_workers=hardware.workers,
        persistent_workers=hardware.workers > 0,
        multiprocessing_context="spawn"
        if hardware.workers
        else None,  # OpenCV's threads do not survive a fork
        worker_init_fn=_use_one_thread,
    )
    # Named, or Lightning would take the shape of the run from a SLURM, LSF or MPI job that it runs in.
    cluster = TorchElasticEnvironment() if TorchElasticEnvironment.detect() else LightningEnvironment()
    index = hardware.device.index
    progress = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    with _quiet_lightning():
        trainer = lightning.Trainer(
            accelerator=hardware.device.type,
            devices=hardware.processes if index is None else list(range(index, index + hardware.processes)),
            num_nodes=hardware.machines,
            strategy="ddp" if hardware.processes * hardware.machines > 1 else "auto",
            use_distributed_sampler=False,
            # Not max_steps: given that, Lightning resumes inside the finished round and cuts the next short.
            max_epochs=math.ceil(run.steps / run.round_steps),
            gradient_clip_val=5.0,
            plugins=[SafeCheckpoints(), cluster],
            callbacks=[_Bar(progress)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(run, loader, ckpt_path=run.out / CHECKPOINT_FILE if done else None)
        except SIGTERMException:
            print("Stopped. Run the same command again to resume.", file=sys.stderr)
            sys.exit(128 + signal.SIGTERM)
        except SystemExit as stop:  # Lightning answers Ctrl-C with 1
            raise KeyboardInterrupt if trainer.interrupted else stop from None
        finally:
            progress.stop()
