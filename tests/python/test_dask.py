import os
import threading
import time
from pathlib import Path

import dask.array as da
import distributed
import numpy as np
import pytest

import backray
import backray.dask
from support import COUNTS, DEGREES, attenuation, discs, exchange
from test_resume import contents


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "processes": True,
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def test_arrays_equal_one_process(client):
    data, theta = attenuation(), np.radians(DEGREES)
    for chunks in ((36, 2, 40), (1, 5, 13)):
        lazy = backray.dask.fbp(da.from_array(data, chunks), theta, filter="hann", device="gpu")
        assert lazy.shape == (5, 40, 40)
        assert np.array_equal(lazy.compute(), backray.fbp(data, theta, filter="hann", device="gpu"))
    data[7, 2, 11] = -1
    lazy = backray.dask.fbp(da.from_array(data, (36, 2, 40)), theta, zingers=True, device="cpu")
    assert np.array_equal(lazy.compute(), backray.fbp(data, theta, zingers=True, device="cpu"))
    theta = np.radians(np.arange(180))
    sinogram = discs(128, theta, [(5, 9, 40, 0.01)], 61.2)
    found = backray.dask.fbp(da.from_array(sinogram), theta, "auto", device="cpu").compute()
    assert np.array_equal(found, backray.fbp(sinogram, theta, "auto", device="cpu"))


@pytest.mark.parametrize(("suffix", "kill"), [("", False), (".zarr", True)])
def test_files_equal_one_process(client, slow_scan, suffix, kill):
    options = {"dtype": "u16", "memory": "16MiB", "device": "cpu"}
    alone = backray.recon(slow_scan, f"alone{suffix}", **options)
    pids = set(client.run(os.getpid).values())

    def kill_a_worker():
        while not any(log.stat().st_size for log in Path(f"out{suffix}.partial").glob("*.log")):
            time.sleep(0.002)
        os.kill(min(pids), 9)

    if kill:
        threading.Thread(target=kill_a_worker, daemon=True).start()
    shared = backray.dask.recon(slow_scan, f"out{suffix}", client=client, **options)
    assert (shared.complete, shared.center, shared.range) == (True, alone.center, alone.range)
    assert contents(f"out{suffix}") == contents(f"alone{suffix}")
    assert (set(client.run(os.getpid).values()) != pids) == kill
    with pytest.raises(FileExistsError):
        backray.dask.recon(slow_scan, f"out{suffix}", client=client, **options)


def test_the_workers_notices_reach_the_caller(client):
    counts = COUNTS.copy()
    counts[3, 1, 20], seen = 0, []
    options = {"center": 19.5, "device": "cpu", "progress": lambda *report: seen.append(report)}
    with pytest.warns(backray.Notice, match="1 bad pixel"):
        summary = backray.dask.recon(exchange(data=counts), "out", shards=2, **options)
    assert (summary.filled_pixels, seen[-1]) == (1, ("shards", 2, 2))


def test_a_job_keeps_within_its_workers_limit(client):
    def limit(size, dask_worker):
        manager = dask_worker.memory_manager
        before, manager.memory_limit = manager.memory_limit, size
        manager.memory_pause_fraction = manager.memory_spill_fraction = False
        return before

    client.wait_for_workers(2)
    [before, _] = client.run(limit, 1000).values()
    try:
        with pytest.raises(ValueError, match="memory"):
            backray.dask.recon(
                Path(exchange()).resolve(), Path("v").resolve(), device="cpu", retries=0
            )
    finally:
        client.run(limit, before)
