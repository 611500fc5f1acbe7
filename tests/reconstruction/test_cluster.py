import os
import signal
import socket

import pytest
from distributed import LocalCluster
from results import contents

import anyview
from anyview.viewgraph import executors


def test_a_cluster_that_loses_a_worker_gives_the_local_result(room, built, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster:
        victim, killed = cluster.workers[0], []
        victim.auto_restart = False

        def kill_midway(progress):
            if progress.stage == "features" and progress.done == 2:
                killed.append(victim.pid)
                os.kill(victim.pid, signal.SIGKILL)

        anyview.reconstruct(
            room, tmp_path, scheduler=cluster.scheduler_address, reproducible=True, progress=kill_midway
        )
        assert len(killed) == 1
        assert killed[0] not in [nanny.pid for nanny in cluster.workers.values()]
    assert contents(tmp_path) == contents(built.folder)


def test_an_address_without_a_scheduler_is_named(room, tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(anyview.AnyviewError, match=f"{address}: no Dask scheduler"):
            anyview.collect(room, tmp_path, scheduler=address)


def test_a_scheduler_without_workers_is_named(room, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(executors, "_WAIT_SECONDS", 1)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        pytest.raises(anyview.AnyviewError, match="has no workers"),
    ):
        anyview.collect(room, tmp_path, scheduler=cluster.scheduler_address)
    assert "has no workers; waiting for one" in caplog.text
