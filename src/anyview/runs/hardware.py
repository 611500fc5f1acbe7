"""The device and the processes of a training run."""

from dataclasses import dataclass

import torch
from lightning.pytorch.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    TorchElasticEnvironment,
)


def cluster_environment() -> ClusterEnvironment:
    """Left to itself, Lightning would take the shape of the run from a SLURM, LSF or MPI job around it."""
    return TorchElasticEnvironment() if TorchElasticEnvironment.detect() else LightningEnvironment()


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    workers: int = 0  # processes that prepare batches
    processes: int = 1  # that train, on each machine
    machines: int = 1

    @property
    def world_size(self) -> int:
        return self.processes * self.machines

    @property
    def is_leader(self) -> bool:
        """Every process of a distributed run executes the same command, and only the leader writes."""
        cluster = cluster_environment()
        return self.world_size == 1 or cluster.node_rank() == cluster.local_rank() == 0
