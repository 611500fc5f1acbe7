"""Lightning's loop in rounds of a fixed number of steps, each ending in a validation and a checkpoint."""

import json
import logging
import math
import signal
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import cv2
import lightning
import torch
from lightning.pytorch.utilities.exceptions import SIGTERMException
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch.utils.data import DataLoader, Dataset, Sampler

from anyview.progress import Listener, Meter
from anyview.runs.checkpoints import RunIdentity, SafeCheckpoints
from anyview.runs.folders import CHECKPOINT_FILE, HISTORY_FILE, RunFolder
from anyview.runs.hardware import Hardware, cluster_environment
from anyview.runs.quiet import quiet_lightning

_HISTORY_VERSION = 1
_MAX_GRADIENT_NORM = 5.0

_logger = logging.getLogger(__name__)


class Validation(NamedTuple):
    figures: dict[str, float]  # for validation.json
    summary: str  # the same in words, for the log


def stage_history(folder: RunFolder, history: list[dict[str, float]]) -> None:
    report = {"version": _HISTORY_VERSION, "history": history}
    folder.stage(HISTORY_FILE).write_text(json.dumps(report, indent=1), "utf-8")


class Run(lightning.LightningModule):
    """A network with its loss, optimizer and validation. It resumes only under the settings that began it."""

    def __init__(self, folder: RunFolder, identity: RunIdentity, steps: int, round_steps: int) -> None:
        super().__init__()
        self.folder, self.identity = folder, identity
        self.steps, self.round_steps = steps, min(round_steps, steps)
        self.history: list[dict[str, float]] = []

    def finish_round(self) -> Validation:
        """Validate the model, and stage it in `folder`."""
        raise NotImplementedError

    def with_schedule(self, optimizer: torch.optim.Optimizer, warm_up_share: float) -> OptimizerLRScheduler:
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (1 + warm_up_share * self.steps), 1 - step / self.steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_epoch_end(self) -> None:
        # Lightning wants every process to ask for the checkpoint, and writes it in the leader alone.
        if self.trainer.is_global_zero:
            self._commit_round()
        else:
            self.trainer.save_checkpoint(self.folder.path / CHECKPOINT_FILE)
        self.trainer.strategy.barrier()  # the other processes may read what was committed

    def _commit_round(self) -> None:
        self.eval()
        with torch.no_grad():
            validation = self.finish_round()
        self.train()
        self.history.append({"step": self.global_step, **validation.figures})
        stage_history(self.folder, self.history)
        self.trainer.save_checkpoint(self.folder.stage(CHECKPOINT_FILE))
        self.folder.commit()
        _logger.info("step %d: %s", self.global_step, validation.summary)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(asdict(self.identity), history=self.history)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]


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


class _StepCounter(lightning.Callback):
    def __init__(self, meter: Meter) -> None:
        self.meter = meter

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self.meter.advance(1)


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)


def fit(run: Run, batches: Dataset[Any], hardware: Hardware, progress: Listener | None = None) -> None:
    """Train, or carry on from the checkpoint. For exact resume, a batch must depend only on its number."""
    done = 0
    if stored := run.folder.stored_run():
        run.folder.refuse_other_settings(stored, run.identity)
        done = stored.step
    if done >= run.steps:
        return
    if done:
        _logger.info("Resuming at step %d", done)
    batches[0]  # bad data fails here, in one line, and not inside a worker
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=_RoundBatches(run, done // run.round_steps),
        num_workers=hardware.workers,
        persistent_workers=hardware.workers > 0,
        # OpenCV's threads do not survive a fork.
        multiprocessing_context="spawn" if hardware.workers else None,
        worker_init_fn=_use_one_thread,
    )
    index = hardware.device.index
    meter = Meter(
        progress if hardware.is_leader else None, f"training {run.folder.subfolder}".strip("/ "), run.steps
    )
    meter.advance(done, was_work=False)
    with quiet_lightning():
        trainer = lightning.Trainer(
            accelerator=hardware.device.type,
            devices=hardware.processes if index is None else list(range(index, index + hardware.processes)),
            num_nodes=hardware.machines,
            strategy="ddp" if hardware.world_size > 1 else "auto",
            use_distributed_sampler=False,
            # Not max_steps: given that, Lightning resumes inside the finished round and cuts the next short.
            max_epochs=math.ceil(run.steps / run.round_steps),
            gradient_clip_val=_MAX_GRADIENT_NORM,
            plugins=[SafeCheckpoints(), cluster_environment()],
            callbacks=[_StepCounter(meter)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(run, loader, ckpt_path=run.folder.path / CHECKPOINT_FILE if done else None)
        except SIGTERMException:
            _logger.info("Stopped. Run the same command again to resume.")
            raise SystemExit(128 + signal.SIGTERM) from None
        except SystemExit as stop:  # Lightning answers Ctrl-C with 1
            raise KeyboardInterrupt if trainer.interrupted else stop from None
