"""Pretrain the motion encoder on generated movement, and write RUN/motion.safetensors. It resumes if stopped.

python scripts/motion_encoder/train.py RUN
"""

import argparse
from pathlib import Path

import lightning
import numpy as np
import torch
from filming import film
from lightning.pytorch.callbacks import ModelCheckpoint
from routines import perform, random_routine
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader

from anyview.action.inputs.poses import MOTION_FILE, MOTION_FORMAT, MOTION_VERSION
from anyview.media.tensors import write_tensors
from anyview.nn.action.motion import EVERYDAY_MOVEMENTS, FEATURES, MotionEmbedding, MotionEncoder

_ROUTINES = 128  # in a batch, each performed twice
_FRAMES = (*range(14, 45, 2), *range(48, 97, 8))
_PROJECTED_FEATURES = 128  # on which the loss is taken
_TEMPERATURE = 0.1
_LEARNING_RATE = 2e-3
_WEIGHT_DECAY = 0.05
_WARM_UP_STEPS = 100
_CHECKPOINT_STEPS = 250


class Pretraining(lightning.LightningModule):
    """InfoNCE: two performances of a routine, before two cameras, are to be nearer than any others."""

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps, self.encoder = steps, MotionEncoder()
        self.projection = nn.Linear(FEATURES, _PROJECTED_FEATURES)

    def training_step(self, _: Tensor) -> Tensor:
        rng = np.random.default_rng(self.global_step)  # so that a resumed run sees the same batches
        routines = [random_routine(rng) for _ in range(_ROUTINES)]
        takes = [film(perform(routines, frames, rng), rng) for frames in rng.choice(_FRAMES, 2)]
        features = torch.cat([self.encoder(torch.from_numpy(take).to(self.device)) for take in takes])
        embeddings = F.normalize(self.projection(features), dim=1)
        logits = (embeddings @ embeddings.T / _TEMPERATURE).fill_diagonal_(-torch.inf)
        loss = F.cross_entropy(logits, torch.arange(len(logits), device=self.device).roll(_ROUTINES))
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> dict:
        optimizer = torch.optim.AdamW(
            self.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / _WARM_UP_STEPS, 1 - step / self.steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


@torch.no_grad()
def write_embedding(encoder: MotionEncoder, path: Path) -> None:
    """Store the encoder in half precision, with a sample of routines that stands for everyday movement."""
    embedding, rng, parts = MotionEmbedding(), np.random.default_rng(10**6), []
    embedding.encoder = encoder.cpu()
    for _ in range(EVERYDAY_MOVEMENTS // _ROUTINES):
        joints = perform([random_routine(rng) for _ in range(_ROUTINES)], rng.choice(_FRAMES), rng)
        parts.append(embedding.features(torch.from_numpy(film(joints, rng)), mirror=True))
    embedding.centre = torch.cat(parts).mean(0)
    embedding.everyday = F.normalize(torch.cat(parts) - embedding.centre, dim=1)
    write_tensors(path, MOTION_FORMAT, MOTION_VERSION, embedding.half().state_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="folder for the checkpoint")
    parser.add_argument("--steps", type=int, default=6000)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    pretraining = Pretraining(arguments.steps)
    trainer = lightning.Trainer(
        devices=1,
        max_steps=arguments.steps,
        gradient_clip_val=5,
        logger=False,
        callbacks=[ModelCheckpoint(arguments.run, save_last=True, every_n_train_steps=_CHECKPOINT_STEPS)],
    )
    last = arguments.run / "last.ckpt"
    trainer.fit(pretraining, DataLoader(range(_CHECKPOINT_STEPS)), ckpt_path=last if last.exists() else None)
    write_embedding(pretraining.encoder, arguments.run / MOTION_FILE.name)


if __name__ == "__main__":
    main()
